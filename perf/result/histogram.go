package result

import hdr "github.com/HdrHistogram/hdrhistogram-go"

// A Histogram is an HdrHistogram of microseconds in its standard form:
// version 2, compressed, base64. It stays encoded until someone needs it, since
// a decoded one is a thousand times larger.
type Histogram string

// EncodeHistogram returns h as it is stored.
func EncodeHistogram(h *hdr.Histogram) (Histogram, error) {
	text, err := h.Encode(hdr.V2CompressedEncodingCookieBase)
	return Histogram(text), err
}

// Decode returns the histogram, or an error if it is damaged.
func (h Histogram) Decode() (*hdr.Histogram, error) { return hdr.Decode([]byte(h)) }
