package dumplog

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/kbench/kbench/cmd/kbench/internal/cli"
	"github.com/kbench/kbench/engine/record"
)

// Options choose what Dump prints.
type Options struct {
	Records          bool // a line for each record, not only for each batch
	Data             bool // keys and values too; implies Records
	SkipMetadata     bool // of a record's line, only key and value
	IndexSanityCheck bool // check an index on its own, and print no entries
	VerifyIndexOnly  bool // check an index against its log, and print no entries
	MaxBytes         int64
}

// Dump prints files in the form of kafka-dump-log. It goes on after damage and
// returns all that it met.
func Dump(stdout, stderr io.Writer, paths []string, opts Options) error {
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil {
			return cli.Usage(err)
		} else if info.IsDir() {
			return cli.Usagef("%s is a folder: name its files, or check it with --verify", path)
		}
	}
	d := dumper{Options: opts, out: bufio.NewWriterSize(stdout, 64<<10)}
	for _, path := range paths {
		fmt.Fprintf(d.out, "Dumping %s\n", path)
		switch filepath.Ext(path) {
		case logExt:
			d.note(d.dumpLog(path))
		case indexExt, timeIndexExt:
			d.note(d.dumpIndex(path))
		default:
			fmt.Fprintf(stderr, "Ignoring unknown file %s\n", path)
		}
		if err := d.out.Flush(); err != nil {
			return err
		}
	}
	return errors.Join(d.faults...)
}

type dumper struct {
	Options
	out    *bufio.Writer
	reader record.Reader
	faults []error
}

func (d *dumper) note(err error) {
	if err != nil {
		d.faults = append(d.faults, err)
	}
}

func (d *dumper) dumpLog(path string) error {
	base, err := baseOffsetOf(path)
	if err != nil {
		return cli.Usage(err)
	}
	fmt.Fprintf(d.out, "Log starting offset: %d\n", base)
	return scanLog(path, func(position int64, b record.Batch) bool {
		if position+int64(len(b)) > d.MaxBytes {
			return false
		}
		err := b.CheckCRC()
		d.printBatch(position, b, err == nil)
		if d.Records || d.Data {
			err = cmp.Or(err, d.printRecords(b))
		}
		if err != nil {
			d.note(damaged(path, position, "%v", err))
		}
		return true
	})
}

func (d *dumper) printBatch(position int64, b record.Batch, valid bool) {
	horizon := "OptionalLong.empty"
	if ms, ok := b.DeleteHorizon(); ok {
		horizon = fmt.Sprintf("OptionalLong[%d]", ms)
	}
	fmt.Fprintf(d.out, "baseOffset: %d lastOffset: %d count: %d baseSequence: %d lastSequence: %d producerId: %d producerEpoch: %d",
		b.BaseOffset(), b.EndOffset()-1, b.Count(), b.BaseSequence(), b.LastSequence(), b.ProducerID(), b.ProducerEpoch())
	fmt.Fprintf(d.out, " partitionLeaderEpoch: %d isTransactional: %t isControl: %t deleteHorizonMs: %s",
		b.LeaderEpoch(), b.Transactional(), b.Control(), horizon)
	fmt.Fprintf(d.out, " position: %d %s: %d size: %d magic: %d compresscodec: %s crc: %d isvalid: %t\n",
		position, timestampType(b), b.MaxTimestamp(), len(b), b.Magic(), b.Codec(), b.CRC(), valid)
}

func (d *dumper) printRecords(b record.Batch) error {
	if d.SkipMetadata && (b.Control() || !d.Data) {
		return nil
	}
	if err := d.reader.Reset(b); err != nil {
		return err
	}
	var r record.Record
	for d.reader.Next(&r) {
		fmt.Fprint(d.out, "|")
		if !d.SkipMetadata {
			d.printMetadata(b, &r)
		}
		if d.Data && !b.Control() {
			if r.Key != nil {
				fmt.Fprintf(d.out, " key: %s", r.Key)
			}
			if r.Value != nil {
				fmt.Fprintf(d.out, " payload: %s", r.Value)
			}
		}
		fmt.Fprintln(d.out)
	}
	return d.reader.Err()
}

func (d *dumper) printMetadata(b record.Batch, r *record.Record) {
	sequence := int32(-1)
	if b.BaseSequence() >= 0 {
		sequence = (b.BaseSequence() + int32(r.Offset-b.BaseOffset())) & math.MaxInt32
	}
	keys := make([]string, len(r.Headers))
	for i, h := range r.Headers {
		keys[i] = h.Key
	}
	fmt.Fprintf(d.out, " offset: %d %s: %d keySize: %d valueSize: %d sequence: %d headerKeys: [%s]",
		r.Offset, timestampType(b), r.TimestampMs, sizeOf(r.Key), sizeOf(r.Value), sequence, strings.Join(keys, ","))
	if !b.Control() {
		return
	}
	marker, err := b.Marker()
	switch {
	case err != nil:
		fmt.Fprintf(d.out, " controlKey: %x", r.Key)
	case marker.Commit:
		fmt.Fprintf(d.out, " endTxnMarker: COMMIT coordinatorEpoch: %d", marker.CoordinatorEpoch)
	default:
		fmt.Fprintf(d.out, " endTxnMarker: ABORT coordinatorEpoch: %d", marker.CoordinatorEpoch)
	}
}

func (d *dumper) dumpIndex(path string) error {
	x, err := readIndex(path)
	switch {
	case err != nil:
		return cli.Usage(err)
	case x.damage != nil:
	case len(x.entries) == 0 && !x.byTime:
		fmt.Fprintf(d.out, "%s is empty.\n", path)
	case d.IndexSanityCheck:
		fmt.Fprintf(d.out, "%s passed sanity check.\n", path)
	default:
		var end record.Offset
		err = scanLog(withExt(path, logExt), func(position int64, b record.Batch) bool {
			x.match(position, b)
			end = b.EndOffset()
			return true
		})
		if err == nil {
			x.finish(end)
		}
	}
	if !d.IndexSanityCheck && !d.VerifyIndexOnly {
		d.printEntries(x)
	}
	if x.damage != nil {
		d.note(x.damage)
	}
	return err
}

func (d *dumper) printEntries(x *index) {
	for _, e := range x.entries {
		if x.byTime {
			fmt.Fprintf(d.out, "timestamp: %d offset: %d\n", e.timestampMs, e.offset)
		} else {
			fmt.Fprintf(d.out, "offset: %d position: %d\n", e.offset, e.position)
		}
	}
}

func timestampType(b record.Batch) string {
	if b.LogAppendTime() {
		return "LogAppendTime"
	}
	return "CreateTime"
}

func sizeOf(field []byte) int {
	if field == nil {
		return -1
	}
	return len(field)
}
