// Package wiretest lets tests send a broker exact requests, valid or not, with
// nothing negotiated and nothing retried.
package wiretest

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// patience is long because only a failure waits it out.
const patience = time.Minute

// A Conn is one connection. It shares no code with the broker's own codec.
type Conn struct {
	net.Conn
	// ClientID is sent with each request. Nil is sent as null.
	ClientID *string

	sent, received int32
}

// Dial connects to a broker.
func Dial(addr string) (*Conn, error) {
	socket, err := net.DialTimeout("tcp", addr, patience) //nolint:forbidigo // a client for tests, no part of the core
	if err != nil {
		return nil, err
	}
	return &Conn{Conn: socket, ClientID: new("wiretest")}, nil
}

// Send writes requests, each at the version set in it, in one write.
func (c *Conn) Send(reqs ...kmsg.Request) error {
	formatter := kmsg.NewRequestFormatter()
	if c.ClientID != nil {
		formatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID(*c.ClientID))
	}
	var frames []byte
	for _, req := range reqs {
		var correlationID int32
		if produce, ok := req.(*kmsg.ProduceRequest); !ok || produce.Acks != 0 {
			c.sent++
			correlationID = c.sent
		}
		frames = append(frames, formatter.AppendRequest(nil, req, correlationID)...)
	}
	_, err := c.Write(frames)
	return err
}

// Receive reads the next response, which must answer the oldest open request.
func (c *Conn) Receive(resp kmsg.Response) error {
	if err := c.SetReadDeadline(time.Now().Add(patience)); err != nil { //nolint:forbidigo // a real socket's deadline
		return err
	}
	var header struct{ Length, CorrelationID int32 }
	if err := binary.Read(c, binary.BigEndian, &header); err != nil {
		return err
	}
	if c.received++; header.CorrelationID != c.received {
		return fmt.Errorf("the response is to request %d, not to %d", header.CorrelationID, c.received)
	}
	body := make([]byte, header.Length-4)
	if _, err := io.ReadFull(c, body); err != nil {
		return err
	}
	if resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:] // no tags
	}
	return resp.ReadFrom(body)
}

// Ask sends a request and reads its response.
func (c *Conn) Ask(req kmsg.Request) (kmsg.Response, error) {
	resp := req.ResponseKind()
	if err := c.Send(req); err != nil {
		return resp, err
	}
	return resp, c.Receive(resp)
}
