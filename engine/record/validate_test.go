package record

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestValidateRefuses(t *testing.T) {
	type fields = kmsg.RecordBatch
	only := func(record ...byte) func(*fields) {
		return func(k *fields) {
			k.NumRecords, k.LastOffsetDelta, k.Records = 1, 0, append([]byte{byte(2 * len(record))}, record...)
		}
	}
	for _, tc := range []struct {
		name   string
		edit   func(*fields)
		policy Policy
		want   error
	}{
		{name: "nothing wrong", edit: only(0, 0, 0, 1, 1, 0)},
		{name: "old format", edit: func(k *fields) { k.Magic = 1 }, want: ErrMagic},
		{name: "base offset", edit: func(k *fields) { k.FirstOffset = 1 }, want: ErrInvalid},
		{name: "no records", edit: func(k *fields) { k.NumRecords, k.LastOffsetDelta, k.Records = 0, -1, nil }, want: ErrInvalid},
		{name: "count against range", edit: func(k *fields) { k.LastOffsetDelta++ }, want: ErrInvalid},
		{name: "too few records", edit: func(k *fields) { k.LastOffsetDelta++; k.NumRecords++ }, want: ErrInvalid},
		{name: "too many records", edit: func(k *fields) { k.LastOffsetDelta--; k.NumRecords-- }, want: ErrInvalid},
		{name: "cut record", edit: func(k *fields) { k.Records = k.Records[:len(k.Records)-1] }, want: ErrInvalid},
		{name: "control", edit: func(k *fields) { k.Attributes = 0x20 }, want: ErrInvalid},
		{name: "no sequence", edit: func(k *fields) { k.ProducerID = 1 }, want: ErrInvalid},
		{name: "transaction of nobody", edit: func(k *fields) { k.Attributes = 0x10 }, want: ErrInvalid},
		{name: "log append time", edit: func(k *fields) { k.Attributes = 0x08 }, want: ErrTimestamp},
		{name: "offset delta", edit: only(0, 0, 2, 1, 1, 0), want: ErrInvalid},
		{name: "key past the end", edit: only(0, 0, 0, 20, 1, 0), want: ErrInvalid},
		{name: "spare byte", edit: only(0, 0, 0, 1, 1, 0, 0), want: ErrInvalid},
		{name: "negative header count", edit: only(0, 0, 0, 1, 1, 1), want: ErrInvalid},
		{name: "null header key", edit: only(0, 0, 0, 1, 1, 2, 1, 1), want: ErrInvalid},
		{name: "six-byte varint", edit: only(0, 0, 0x80, 0x80, 0x80, 0x80, 0x80, 0, 1, 1, 0), want: ErrInvalid},
		{name: "null key", edit: only(0, 0, 0, 1, 1, 0), policy: Policy{RequireKeys: true}, want: ErrInvalid},
		{name: "empty key", edit: only(0, 0, 0, 0, 1, 0), policy: Policy{RequireKeys: true}},
		{name: "in time", policy: window(startMs, startMs+2)},
		{name: "early", policy: window(startMs+1, startMs+2), want: ErrTimestamp},
		{name: "late", policy: window(startMs, startMs+1), want: ErrTimestamp},
		{name: "no timestamp", policy: window(5, 6), edit: func(k *fields) { only(0, 0, 0, 1, 1, 0)(k); k.FirstTimestamp = -1 }},
	} {
		for _, p := range packers {
			b := referenceBatch(sample(3, 30), func(k *fields) {
				if tc.edit != nil {
					tc.edit(k)
				}
				p.apply(k)
			})
			if err := Validate(b, tc.policy); !errors.Is(err, tc.want) {
				t.Errorf("%s, %s: got %v, want %v", tc.name, p.name, err, tc.want)
			}
		}
	}
}

func window(earliest, latest int64) Policy {
	return Policy{CheckTimestamps: true, MinTimestampMs: earliest, MaxTimestampMs: latest}
}

func TestValidateNoticesEveryChangedByte(t *testing.T) {
	good := build(sample(3, 10), None, NoProducer)
	for i := crcAt; i < len(good); i++ {
		b := slices.Clone(good)
		b[i] ^= 0x10
		if err := Validate(b, Policy{}); !errors.Is(err, ErrCorrupt) {
			t.Errorf("byte %d: %v", i, err)
		}
	}
}

func TestValidateCorrectsMaxTimestamp(t *testing.T) {
	records := sample(3, 10)
	for _, p := range packers {
		for _, stated := range []int64{NoTimestamp, 2 * startMs} {
			b := referenceBatch(records, func(k *kmsg.RecordBatch) { k.MaxTimestamp = stated; p.apply(k) })
			if err := Validate(b, Policy{}); err != nil || !bytes.Equal(b, referenceBatch(records, p.apply)) {
				t.Errorf("%s: max timestamp %d became %d: %v", p.name, stated, b.MaxTimestamp(), err)
			}
		}
	}
}
