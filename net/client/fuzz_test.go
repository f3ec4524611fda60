package client_test

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/engine/record"
	"github.com/kbench/kbench/internal/env"
	"github.com/kbench/kbench/net/client"
)

// FuzzResponses has a broker answer one API with any bytes. A consumer may
// report errors, but whatever records it returns must be in order.
func FuzzResponses(f *testing.F) {
	sound := soundResponses(f)
	for key, body := range sound {
		f.Add(int16(key), body)
	}
	f.Fuzz(func(t *testing.T, key int16, body []byte) {
		if sound[kmsg.Key(key)] == nil {
			key = kmsg.Fetch.Int16()
		}
		consumeScripted(t, func(asked kmsg.Key) []byte {
			if asked.Int16() == key {
				return body
			}
			return sound[asked]
		})
	})
}

func TestTheFuzzersSeedsAreConsumed(t *testing.T) {
	sound := soundResponses(t)
	equal(t, "records", consumeScripted(t, func(key kmsg.Key) []byte { return sound[key] }), 4)
}

func soundResponses(t testing.TB) map[kmsg.Key][]byte {
	var batches []byte
	for i, codec := range []record.Codec{record.None, record.Snappy} {
		var builder record.Builder
		builder.Append(1, []byte("k"), []byte("v"), []record.Header{{Key: "h"}})
		builder.Append(2, nil, nil, nil)
		batch, err := builder.Finish(codec, record.NoProducer)
		check(t, err)
		binary.BigEndian.PutUint64(batch, uint64(2*i))
		batches = append(batches, batch...)
	}
	topic, versions, bodies := "t", &kmsg.ApiVersionsResponse{}, map[kmsg.Key][]byte{}
	for _, resp := range []kmsg.Response{
		&kmsg.MetadataResponse{
			Version: 12, Brokers: []kmsg.MetadataResponseBroker{{Host: "broker", Port: 1}},
			Topics: []kmsg.MetadataResponseTopic{{Topic: &topic, Partitions: make([]kmsg.MetadataResponseTopicPartition, 1)}},
		},
		&kmsg.ListOffsetsResponse{Version: 7, Topics: []kmsg.ListOffsetsResponseTopic{{Topic: topic, Partitions: make([]kmsg.ListOffsetsResponseTopicPartition, 1)}}},
		&kmsg.FetchResponse{Version: 12, Topics: []kmsg.FetchResponseTopic{{Topic: topic, Partitions: []kmsg.FetchResponseTopicPartition{{
			RecordBatches: batches, AbortedTransactions: []kmsg.FetchResponseTopicPartitionAbortedTransaction{{ProducerID: 7}},
		}}}}},
	} {
		versions.ApiKeys = append(versions.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: resp.Key(), MaxVersion: resp.GetVersion()})
		bodies[kmsg.Key(resp.Key())] = resp.AppendTo([]byte{0}) // after the header's empty tags
	}
	bodies[kmsg.ApiVersions] = versions.AppendTo(nil)
	return bodies
}

func consumeScripted(t *testing.T, answer func(kmsg.Key) []byte) (count int) {
	e := &scriptedEnv{answer: answer}
	cfg := client.DefaultConsumerConfig("broker:1")
	cfg.ReadCommitted, cfg.CheckCRCs, cfg.MaxPollRecords = true, false, 3
	core, err := client.NewConsumerCore(e, cfg)
	check(t, err)
	defer core.Close()
	check(t, core.Assign(first("t")))
	last := int64(-1)
	for range 12 {
		e.step()
		records, _ := core.TryPoll()
		for _, r := range records {
			if r.Offset <= last {
				t.Fatalf("offset %d came after %d", r.Offset, last)
			}
			last, count = r.Offset, count+1
		}
	}
	return count
}

// A scriptedEnv answers the requests of one step in the next. No timer fires.
type scriptedEnv struct {
	env.Env
	answer func(kmsg.Key) []byte
	now    env.Instant
	due    []func()
}

func (e *scriptedEnv) step() {
	due := e.due
	e.now, e.due = e.now.Add(time.Second), nil
	for _, deliver := range due {
		deliver()
	}
}

func (e *scriptedEnv) Now() env.Instant          { return e.now }
func (e *scriptedEnv) Random() uint64            { return 1 }
func (e *scriptedEnv) NewTimer(func()) env.Timer { return idle{} }

func (e *scriptedEnv) Dial(_ string, h env.Handler) env.Conn { return scriptedConn{env: e, handler: h} }

type scriptedConn struct {
	idle
	env     *scriptedEnv
	handler env.Handler
}

func (c scriptedConn) Send(chunks ...env.Chunk) {
	for _, request := range chunks {
		key, id := kmsg.Key(binary.BigEndian.Uint16(request.Bytes[4:])), request.Bytes[8:12]
		frame := append(append([]byte(nil), id...), c.env.answer(key)...)
		c.env.due = append(c.env.due, func() { c.handler.OnFrames([][]byte{frame}, idle{}) })
		request.Release()
	}
}

// idle is a timer, a lease and the rest of a connection that do nothing.
type idle struct{}

func (idle) Reset(time.Duration)   {}
func (idle) Stop()                 {}
func (idle) Retain()               {}
func (idle) Release()              {}
func (idle) SetPaused(bool)        {}
func (idle) Close()                {}
func (idle) Abort()                {}
func (idle) RemoteAddress() string { return "" }
