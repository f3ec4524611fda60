package record

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

func TestBuilderAndReaderAgreeWithKmsg(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records := drawRecords(t)
		want := referenceBatch(records, func(k *kmsg.RecordBatch) {
			k.ProducerID, k.ProducerEpoch, k.FirstSequence, k.Attributes = 7, 3, 40, 0x10
		})
		got := build(records, None, Producer{ID: 7, Epoch: 3, Sequence: 40, Transactional: true})
		if !bytes.Equal(got, want) {
			t.Fatalf("built %d bytes that differ from kmsg's %d", len(got), len(want))
		}
		if err := Validate(got, Policy{}); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("Validate refused or changed the batch: %v", err)
		}
		if read, err := decode(want); err != nil || !reflect.DeepEqual(read, records) {
			t.Fatalf("read other records than were written: %v", err)
		}
	})
}

func TestFieldsOfFourByteLength(t *testing.T) {
	large := make([]byte, 5<<20)
	records := sample(4, 10)
	records[1].Key, records[2].Value = large, large
	b := build(records, None, NoProducer)
	if !bytes.Equal(b, referenceBatch(records, nil)) {
		t.Error("the batch differs from kmsg's")
	}
	if got, err := decode(b); err != nil || !reflect.DeepEqual(got, records) {
		t.Errorf("read other records than were written: %v", err)
	}
}

func TestSettersMatchKmsg(t *testing.T) {
	records := sample(3, 5)
	b := build(records, None, NoProducer)
	b.SetProducer(9, 2, math.MaxInt32-1, true)
	b.SetLogAppendTime(42)
	b.SetBaseOffset(100)
	b.SetLeaderEpoch(5)
	want := referenceBatch(records, func(k *kmsg.RecordBatch) {
		k.FirstOffset, k.PartitionLeaderEpoch, k.MaxTimestamp, k.Attributes = 100, 5, 42, 0x18
		k.ProducerID, k.ProducerEpoch, k.FirstSequence = 9, 2, math.MaxInt32-1
	})
	if !bytes.Equal(b, want) {
		t.Fatalf("got  %x\nwant %x", b, want)
	}
	h := b[:HeaderSize]
	if h.Size() != len(b) || h.EndOffset() != 103 || h.LeaderEpoch() != 5 || h.ProducerEpoch() != 2 || !h.Transactional() {
		t.Errorf("size %d, end %d, epochs %d and %d", h.Size(), h.EndOffset(), h.LeaderEpoch(), h.ProducerEpoch())
	}
	if h.LastSequence() != 0 {
		t.Errorf("last sequence is %d, want it wrapped to 0", h.LastSequence())
	}
	for i, r := range must(decode(b)) {
		if r.Offset != Offset(100+i) || r.TimestampMs != 42 {
			t.Errorf("record %d has offset %d and time %d", i, r.Offset, r.TimestampMs)
		}
	}
}

func TestNext(t *testing.T) {
	one := build(sample(2, 5), None, NoProducer)
	b, rest, err := Next(slices.Concat(one, one[:20]))
	if err != nil || !bytes.Equal(b, one) || len(rest) != 20 {
		t.Fatalf("got %d bytes, %d left, %v", len(b), len(rest), err)
	}
	for n := range len(one) {
		if _, _, err := Next(one[:n]); !errors.Is(err, ErrPartial) {
			t.Errorf("%d bytes: %v", n, err)
		}
	}
	if _, _, err := Next(make([]byte, 100)); !errors.Is(err, ErrCorrupt) {
		t.Errorf("zeros: %v", err)
	}
	old := kmsg.MessageV1{MessageSize: 23, Magic: 1, Value: []byte("x")}
	if _, _, err := Next(old.AppendTo(nil)); !errors.Is(err, ErrMagic) {
		t.Errorf("v1 message: %v", err)
	}
}

func TestTryAppendKeepsToTheLimit(t *testing.T) {
	var b Builder
	value := make([]byte, 100)
	if !b.TryAppend(1, startMs, nil, value, nil) {
		t.Fatal("the first record did not fit")
	}
	two := 2*b.Size() - HeaderSize
	if b.TryAppend(two-1, startMs, nil, value, nil) || b.Count() != 1 {
		t.Fatal("a record went past the limit")
	}
	if !b.TryAppend(two, startMs, nil, value, nil) || b.Size() != two {
		t.Fatal("a record that ends at the limit did not fit")
	}
}

func TestBuilderOverwritesAUsedBuffer(t *testing.T) {
	records := sample(3, 5)
	var b Builder
	b.Reset(bytes.Repeat([]byte{0xff}, 1000))
	for _, r := range records {
		b.Append(r.TimestampMs, r.Key, r.Value, nil)
	}
	if got := must(b.Finish(None, NoProducer)); !bytes.Equal(got, referenceBatch(records, nil)) {
		t.Errorf("got %x", got)
	}
}

func TestResetIntoKeepsEarlierRecords(t *testing.T) {
	var (
		reader    Reader
		rec       Record
		scratch   []byte
		got, want []Record
	)
	for i, c := range slices.Concat(allCodecs, allCodecs) {
		records := sample(3, 50+i)
		records[0].Headers = []Header{{Key: c.String(), Value: []byte{byte(i)}}}
		want = append(want, records...)
		scratch = must(reader.ResetInto(build(records, c, NoProducer), scratch))
		for reader.Next(&rec) {
			got = append(got, rec)
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestMarkerHasKafkasLayout(t *testing.T) {
	for kind, commit := range []bool{false, true} {
		m := Marker{Commit: commit, CoordinatorEpoch: 258}
		rec := Record{TimestampMs: startMs, Key: []byte{0, 0, 0, byte(kind)}, Value: []byte{0, 0, 0, 0, 1, 2}}
		want := referenceBatch([]Record{rec}, func(k *kmsg.RecordBatch) {
			k.ProducerID, k.ProducerEpoch, k.Attributes = 7, 1, 0x30
		})
		if got := NewMarker(7, 1, m, startMs); !bytes.Equal(got, want) {
			t.Errorf("got  %x\nwant %x", got, want)
		}
		if got, err := want.Marker(); got != m || err != nil {
			t.Errorf("read %+v, %v", got, err)
		}
	}
	if _, err := build(sample(1, 6), None, NoProducer).Marker(); !errors.Is(err, ErrInvalid) {
		t.Errorf("marker of a data batch: %v", err)
	}
}

func TestFilter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		codec := rapid.SampledFrom(allCodecs).Draw(t, "codec")
		b := build(drawRecords(t), codec, Producer{ID: 4, Epoch: 1, Sequence: 9})
		b.SetBaseOffset(1000)
		b.SetLeaderEpoch(3)
		var want []Record
		for _, r := range must(decode(b)) {
			if rapid.Bool().Draw(t, "keep") {
				want = append(want, r)
			}
		}
		horizon := rapid.SampledFrom([]int64{0, startMs + 5}).Draw(t, "horizon")
		out := must(Filter(b, func(r *Record) bool {
			return slices.ContainsFunc(want, func(w Record) bool { return w.Offset == r.Offset })
		}, horizon))

		if got, err := decode(out); errors.Join(err, out.CheckCRC()) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("kept %d records, want %d: %v", len(got), len(want), err)
		}
		if out.BaseOffset() != 1000 || out.EndOffset() != b.EndOffset() || out.LeaderEpoch() != 3 ||
			out.ProducerID() != 4 || out.LastSequence() != b.LastSequence() {
			t.Fatalf("the header changed from %x to %x", b[:HeaderSize], out[:HeaderSize])
		}
		if len(want) == 0 && len(out) != HeaderSize || len(want) > 0 && out.Codec() != codec {
			t.Fatalf("%d records in %d bytes of %s", len(want), len(out), out.Codec())
		}
		// A later compaction leaves the horizon as it is.
		again := must(Filter(out, func(r *Record) bool { return r.Offset%2 == 0 }, 0))
		if got, _ := again.DeleteHorizon(); got != horizon {
			t.Fatalf("delete horizon is %d, want %d", got, horizon)
		}
	})
}
