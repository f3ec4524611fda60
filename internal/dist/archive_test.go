package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"testing"
	"time"
)

func TestArchivesKeepTheBinaryExecutable(t *testing.T) {
	binary, modified := member{"kbench-v1/kbench", 0o755, []byte("code")}, time.Date(2026, time.March, 4, 5, 6, 8, 0, time.UTC)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	expect := func(name string, info fs.FileInfo, content io.Reader) {
		t.Helper()
		data, err := io.ReadAll(content)
		if err != nil || name != binary.name || info.Mode() != binary.mode || !info.ModTime().Equal(modified) || !bytes.Equal(data, binary.data) {
			t.Errorf("%s %v %v %q: %v", name, info.Mode(), info.ModTime(), data, err)
		}
	}

	packed, err := packTar([]member{binary}, modified)
	check(err)
	plain, err := gzip.NewReader(bytes.NewReader(packed))
	check(err)
	tarred := tar.NewReader(plain)
	header, err := tarred.Next()
	check(err)
	expect(header.Name, header.FileInfo(), tarred)

	packed, err = packZip([]member{binary}, modified)
	check(err)
	zipped, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	check(err)
	content, err := zipped.File[0].Open()
	check(err)
	expect(zipped.File[0].Name, zipped.File[0].FileInfo(), content)
}
