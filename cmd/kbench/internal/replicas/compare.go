package replicas

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kbench/kbench/engine/record"
)

// A fingerprint stands for a batch. The CRC covers all of it but the offset and
// the epoch.
type fingerprint struct {
	base, end record.Offset
	epoch     record.LeaderEpoch
	crc       uint32
	// rewritten is whether compaction has changed the batch.
	rewritten bool
}

func (f fingerprint) String() string {
	return fmt.Sprintf("offsets %d to %d of leader epoch %d with checksum %d", f.base, f.end-1, f.epoch, f.crc)
}

// A sample is what one replica returned for one fetch.
type sample struct {
	broker  int32
	batches []fingerprint
}

func fingerprints(data []byte) ([]fingerprint, error) {
	var all []fingerprint
	for {
		b, rest, err := record.Next(data)
		if errors.Is(err, record.ErrPartial) {
			return all, nil // a fetch may end inside a batch
		} else if err != nil {
			return nil, err
		}
		if err := b.CheckCRC(); err != nil {
			return nil, fmt.Errorf("at offset %d: %w", b.BaseOffset(), err)
		}
		_, marked := b.DeleteHorizon()
		thinned := record.Offset(b.Count()) != b.EndOffset()-b.BaseOffset()
		all = append(all, fingerprint{b.BaseOffset(), b.EndOffset(), b.LeaderEpoch(), b.CRC(), marked || thinned})
		data = rest
	}
}

// compare checks the replicas' batches as far as all of them reach, and
// returns that offset, or from if one has nothing yet.
//
// Replicas compact at different times, so in a compacted topic a batch that is
// missing or rewritten on one side proves nothing.
func compare(samples []sample, from record.Offset, compacted bool) (record.Offset, error) {
	if slices.ContainsFunc(samples, func(s sample) bool { return len(s.batches) == 0 }) {
		return from, nil
	}
	end := samples[0].batches[len(samples[0].batches)-1].end
	for _, s := range samples {
		end = min(end, s.batches[len(s.batches)-1].end)
	}
	for i, first := range samples {
		for _, second := range samples[i+1:] {
			if err := comparePair(first, second, end, compacted); err != nil {
				return from, err
			}
		}
	}
	return end, nil
}

func comparePair(first, second sample, end record.Offset, compacted bool) error {
	for as, bs := first.batches, second.batches; len(as) > 0 && len(bs) > 0 && min(as[0].base, bs[0].base) < end; {
		switch a, b := as[0], bs[0]; {
		case a == b, compacted && a.base == b.base && a.end == b.end && (a.rewritten || b.rewritten):
			as, bs = as[1:], bs[1:]
		case compacted && a.end <= b.base:
			as = as[1:]
		case compacted && b.end <= a.base:
			bs = bs[1:]
		default:
			return fmt.Errorf("has unmatched checksum at offset %d; replica %d has %s; replica %d has %s",
				min(a.base, b.base), first.broker, a, second.broker, b)
		}
	}
	return nil
}
