package wire

import "github.com/twmb/franz-go/pkg/kbin"

// A dialect is one of the protocol's two encodings of lengths and tags.
type dialect struct{ flexible bool }

func (d dialect) appendArrayLen(dst []byte, n int) []byte {
	if d.flexible {
		return kbin.AppendCompactArrayLen(dst, n)
	}
	return kbin.AppendArrayLen(dst, n)
}

func (d dialect) appendString(dst []byte, s string) []byte {
	if d.flexible {
		return kbin.AppendCompactString(dst, s)
	}
	return kbin.AppendString(dst, s)
}

func (d dialect) appendNoTags(dst []byte) []byte {
	if d.flexible {
		return append(dst, 0)
	}
	return dst
}

func (d dialect) arrayLen(r *kbin.Reader) int {
	if d.flexible {
		return int(r.CompactArrayLen())
	}
	return int(r.ArrayLen())
}

// text reads a nullable string without copying it.
func (d dialect) text(r *kbin.Reader) []byte {
	var n int
	if d.flexible {
		n = int(r.Uvarint()) - 1
	} else {
		n = int(r.Int16())
	}
	if n < 0 {
		return nil
	}
	return r.Span(n)
}

func (d dialect) bytes(r *kbin.Reader) []byte {
	if d.flexible {
		return r.CompactNullableBytes()
	}
	return r.NullableBytes()
}

func (d dialect) skipTags(r *kbin.Reader) {
	if d.flexible {
		skipTags(r)
	}
}
