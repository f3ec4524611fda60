package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func readText(t *testing.T, text string) (map[string]string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "server.properties")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadProperties(path)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "log.dirs=/données\n# a comment\nlisteners = A://:1,\\\n  B://:2\nsecret: ${not.expanded}\n"
	want := map[string]string{"log.dirs": "/données", "listeners": "A://:1,B://:2", "secret": "${not.expanded}"}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for form, text := range map[string]string{
		"clean":           clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"byte-order mark": "\uFEFF" + clean,
		"UTF-16":          utf16,
		"trailing space":  strings.ReplaceAll(clean, "\n", " \t\n"),
		"indented":        strings.ReplaceAll(clean, "\n", "\n\t"),
		"no last newline": strings.TrimSpace(clean),
		"Latin-1 comment": "# caf\xe9\n" + clean,
		"Java's escapes":  strings.ReplaceAll(clean, "é", `\u00e9`),
		"repeated key":    "log.dirs=/old\n" + clean,
	} {
		got, err := readText(t, text)
		equal(t, form+": error", err, nil)
		equal(t, form, got, want)
	}
}

func TestUnreadableFilesNameTheirCause(t *testing.T) {
	for text, want := range map[string]string{
		"log.dirs=/donn\xe9es":                   "save it as UTF-8",
		"a=1\nssl.ca.location=C:\\kafka\\ca.pem": "line 2: in a properties file",
		"log.dirs=/a,\\\n  D:\\temp":             "write the path in log.dirs with /",
		"ssl.key.pem=-----BEGIN PRIVATE KEY-----\nMIGH\n-----END PRIVATE KEY-----": "no END line",
		"ssl.key.pem=\n-----BEGIN PRIVATE KEY-----\nMIGH":                          "PEM text stands where a key belongs",
		"sasl.jaas.config=a required password=\n\"b\";":                            "a key has a quotation mark",
		"a\x00=\x00b\x00":                         "zero bytes",
		"a=1\nb=C:\\users\n":                      "Line 2",
		strings.Repeat("#", maxPropertiesBytes+1): "larger than the limit of 4 MiB",
	} {
		if _, err := readText(t, text); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "server.properties") {
			t.Errorf("got %v, want an error with the file's name and %q", err, want)
		}
	}
}

func TestWindowsPaths(t *testing.T) {
	got, err := readText(t, `log.dirs=C\:\\kafka\\my\ data,D:/caf\u00e9`)
	equal(t, "error", err, nil)
	equal(t, "path", got["log.dirs"], `C:\kafka\my data,D:/café`)
}

func TestSuggest(t *testing.T) {
	known := []string{"acks", "batch.size", "linger.ms", "retries"}
	for key, want := range map[string]string{
		"ack": "acks", "lingerms": "linger.ms", "BATCH_SIZE": "batch.size", "batch.szie": "batch.size", "id": "", "timeout.ms": "", "": "",
	} {
		got, ok := Suggest(key, known)
		if got != want || ok != (want != "") {
			t.Errorf("Suggest(%q) = %q, %t; want %q", key, got, ok, want)
		}
	}
}
