package replicas

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/kbench/kbench/engine/record"
)

func batch(base record.Offset, epoch record.LeaderEpoch, values ...string) record.Batch {
	var builder record.Builder
	for _, value := range values {
		builder.Append(1, nil, []byte(value), nil)
	}
	b, _ := builder.Finish(record.None, record.NoProducer)
	b.SetBaseOffset(base)
	b.SetLeaderEpoch(epoch)
	return b
}

func TestCompare(t *testing.T) {
	a, b, c := batch(0, 1, "a", "b"), batch(2, 1, "c"), batch(3, 1, "d")
	thinned, _ := record.Filter(a, func(r *record.Record) bool { return r.Offset == 1 }, 0)
	whole := slices.Concat(a, b, c)
	for _, tc := range []struct {
		name      string
		third     []byte // the other two replicas are whole
		compacted bool
		end       record.Offset
		fault     string
	}{
		{name: "equal", third: whole, end: 4},
		{name: "behind", third: slices.Concat(a, b, c[:30]), end: 3},
		{name: "empty", third: nil, end: 0},
		{name: "other value", third: slices.Concat(a, batch(2, 1, "x"), c), fault: "at offset 2; replica 1 has offsets 2 to 2"},
		{name: "other epoch", third: slices.Concat(a, b, batch(3, 2, "d")), fault: "replica 3 has offsets 3 to 3 of leader epoch 2"},
		{name: "gap", third: slices.Concat(a, c), fault: "at offset 2"},
		{name: "compacted", third: slices.Concat(thinned, c), compacted: true, end: 4},
		{name: "compacted, other value", third: slices.Concat(thinned, batch(3, 1, "x")), compacted: true, fault: "at offset 3"},
	} {
		var samples []sample
		for i, data := range [][]byte{whole, whole, tc.third} {
			batches, err := fingerprints(data)
			if err != nil {
				t.Fatal(err)
			}
			samples = append(samples, sample{int32(i + 1), batches})
		}
		end, err := compare(samples, 0, tc.compacted)
		if end != tc.end || (err == nil) != (tc.fault == "") || err != nil && !strings.Contains(err.Error(), tc.fault) {
			t.Errorf("%s: got %d, %v; want %d, %q", tc.name, end, err, tc.end, tc.fault)
		}
	}
}

func TestDamagedBatchIsNotAFingerprint(t *testing.T) {
	b := batch(0, 1, "abc")
	b[len(b)-2]++
	if _, err := fingerprints(b); !errors.Is(err, record.ErrCorrupt) {
		t.Error(err)
	}
}
