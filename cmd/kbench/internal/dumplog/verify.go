package dumplog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/kbench/kbench/cmd/kbench/internal/cli"
	"github.com/kbench/kbench/engine/record"
)

// Verify checks the segments that paths name or hold: every batch's CRC and
// records, the order of offsets and epochs, and both indexes. It prints a line
// for each fault, and returns an error if there was one.
func Verify(ctx context.Context, out io.Writer, paths []string) error {
	logs, err := findLogs(paths)
	if err != nil {
		return cli.Usage(err)
	}
	v := verifier{out: out}
	for i, path := range logs {
		if i == 0 || filepath.Dir(path) != filepath.Dir(logs[i-1]) {
			v.end, v.epoch = 0, -1
		}
		v.segment(ctx, path)
		if ctx.Err() != nil {
			return fmt.Errorf("interrupted in %s, with %d faults so far", path, v.faults)
		}
	}
	fmt.Fprintf(out, "segments: %d batches: %d records: %d bytes: %d faults: %d\n", len(logs), v.batches, v.records, v.bytes, v.faults)
	if v.faults > 0 {
		return errors.New("found damage; no file was changed")
	}
	return nil
}

var segmentName = regexp.MustCompile(`^\d{20}\.log$`)

// findLogs returns each .log file once, those of one folder in offset order.
func findLogs(paths []string) ([]string, error) {
	var logs []string
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			if !slices.Contains([]string{logExt, indexExt, timeIndexExt}, filepath.Ext(path)) {
				return nil, fmt.Errorf("%s is not a .log, .index or .timeindex file", path)
			}
			logs = append(logs, filepath.Clean(withExt(path, logExt)))
			continue
		}
		before := len(logs)
		err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return fmt.Errorf("in %s: %w", path, err)
			case entry.IsDir() && entry.Name() == "lost+found":
				return fs.SkipDir
			case !entry.IsDir() && segmentName.MatchString(entry.Name()):
				logs = append(logs, filepath.Join(path, name))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		if len(logs) == before {
			return nil, fmt.Errorf("%s holds no segments", path)
		}
	}
	slices.Sort(logs)
	return slices.Compact(logs), nil
}

type verifier struct {
	out    io.Writer
	reader record.Reader

	// end and epoch are those of the partition's latest batch. The CRC covers
	// neither field, so their order is the only check on them.
	end   record.Offset
	epoch record.LeaderEpoch

	batches, records, bytes, faults int64
}

func (v *verifier) report(err error) {
	v.faults++
	fmt.Fprintln(v.out, err)
}

func (v *verifier) segment(ctx context.Context, path string) {
	base, err := baseOffsetOf(path)
	if err != nil {
		v.report(err)
		return
	}
	if base < v.end {
		v.report(damaged(path, 0, "the segment starts at offset %d, but the one before it ends at %d", base, v.end))
	}
	v.end = base

	// The indexes are read first, so that a running broker cannot add an entry
	// for a batch that the scan has not seen. A missing one is no fault: a
	// broker builds it again.
	var indexes []*index
	for _, ext := range []string{indexExt, timeIndexExt} {
		if x, err := readIndex(withExt(path, ext)); err == nil {
			indexes = append(indexes, x)
		} else if !errors.Is(err, fs.ErrNotExist) {
			v.report(err)
		}
	}
	faults := v.faults
	if err := scanLog(path, func(position int64, b record.Batch) bool {
		if err := v.batch(b); err != nil {
			v.report(damaged(path, position, "the batch at offset %d: %v", b.BaseOffset(), err))
		}
		for _, x := range indexes {
			x.match(position, b)
		}
		return ctx.Err() == nil
	}); err != nil {
		v.report(err)
	}
	if v.faults > faults || ctx.Err() != nil {
		return // an index that disagrees with a damaged log may be right
	}
	for _, x := range indexes {
		if x.finish(v.end); x.damage != nil {
			v.report(x.damage)
		}
	}
}

func (v *verifier) batch(b record.Batch) error {
	v.batches++
	v.bytes += int64(len(b))
	if err := b.CheckCRC(); err != nil {
		return err
	}
	end, epoch := v.end, v.epoch
	v.end, v.epoch = b.EndOffset(), b.LeaderEpoch()
	if b.BaseOffset() < end {
		return fmt.Errorf("it follows a log that ends at offset %d", end)
	}
	if b.LeaderEpoch() < epoch {
		return fmt.Errorf("leader epoch %d follows epoch %d", b.LeaderEpoch(), epoch)
	}
	if err := v.reader.Reset(b); err != nil {
		return err
	}
	var r record.Record
	for next := b.BaseOffset(); v.reader.Next(&r); next = r.Offset + 1 {
		if r.Offset < next || r.Offset >= b.EndOffset() {
			return fmt.Errorf("a record's offset, %d, is out of order", r.Offset)
		}
		v.records++
	}
	return v.reader.Err()
}
