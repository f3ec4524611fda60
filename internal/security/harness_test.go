package security

import (
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const patience = time.Minute

// properties reads key=value|key=value, with @ for the folder of test data.
func properties(text string) map[string]string {
	props := map[string]string{}
	for pair := range strings.SplitSeq(strings.ReplaceAll(text, "@", "testdata/"), "|") {
		if key, value, ok := strings.Cut(pair, "="); ok {
			props[key] = value
		}
	}
	return props
}

func read(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	check(t, err)
	return string(data)
}

func write(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect compares an error with a piece of its text, or with none if want is
// empty. Every password in these tests has "secret" in it.
func expect(t *testing.T, what string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret")) {
		t.Errorf("%.200s: got %v, want %q", what, err, want)
	}
}

// listen serves a broker that knows only ApiVersions and Metadata, in TLS if it
// has properties, and returns its port.
func listen(t *testing.T, props map[string]string, advertised ...kmsg.MetadataResponseBroker) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	if len(props) > 0 {
		config, err := ServerTLS(props)
		check(t, err)
		listener = tls.NewListener(listener, config)
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn, advertised)
		}
	}()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

func serve(conn net.Conn, advertised []kmsg.MetadataResponseBroker) {
	defer conn.Close()
	for {
		var size uint32
		err := binary.Read(conn, binary.BigEndian, &size)
		if secured, ok := conn.(*tls.Conn); ok && err != nil && !strings.Contains(err.Error(), "does not look like") {
			// Closing over unread bytes would reset the connection, and lose the alert.
			_, _ = io.Copy(io.Discard, secured.NetConn())
		}
		if err != nil || size > 1000 {
			return
		}
		request := make([]byte, size)
		if _, err := io.ReadFull(conn, request); err != nil {
			return
		}
		var resp kmsg.Response = &kmsg.ApiVersionsResponse{}
		if kmsg.Key(request[1]) == kmsg.Metadata {
			resp = &kmsg.MetadataResponse{Version: 4, Brokers: advertised}
		}
		frame := resp.AppendTo(make([]byte, 8))
		binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
		_, _ = conn.Write(frame)
	}
}

func reach(t *testing.T, props map[string]string, address string) error {
	t.Helper()
	c, _, err := ParseClient(props)
	if err != nil {
		return err
	}
	return c.Reach(t.Context(), []string{address}, patience)
}
