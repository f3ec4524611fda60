package authn

import (
	"encoding/asn1"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"unicode/utf16"
)

type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// The suffix SET tells package asn1 how the list is encoded.
type attributeSET []attribute

// keywords are those of RFC 2253. Any other attribute is written in numbers.
var keywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
}

// DistinguishedName spells a certificate's DER subject as Java does, and so as
// Kafka's ACLs do. Package pkix has other keywords and escapes.
func DistinguishedName(subject []byte) (string, error) {
	var parts []attributeSET
	if _, err := asn1.Unmarshal(subject, &parts); err != nil {
		return "", errors.New("the certificate's subject is malformed")
	}
	var spelt []string
	for _, part := range slices.Backward(parts) {
		var attributes []string
		for _, a := range part {
			attributes = append(attributes, a.String())
		}
		spelt = append(spelt, strings.Join(attributes, "+"))
	}
	return strings.Join(spelt, ","), nil
}

func (a attribute) String() string {
	name, hasKeyword := keywords[a.Type.String()]
	if !hasKeyword {
		name = a.Type.String()
	}
	if text, isText := textOf(a.Value); hasKeyword && isText {
		return name + "=" + escape(text)
	}
	return name + "=#" + hex.EncodeToString(a.Value.FullBytes)
}

func textOf(v asn1.RawValue) (string, bool) {
	var units []uint16
	switch v.Tag {
	case asn1.TagUTF8String, asn1.TagPrintableString, asn1.TagIA5String, asn1.TagGeneralString:
		return string(v.Bytes), true
	case asn1.TagT61String: // read as Latin-1
		for _, b := range v.Bytes {
			units = append(units, uint16(b))
		}
	case asn1.TagBMPString:
		for i := 0; i+1 < len(v.Bytes); i += 2 {
			units = append(units, uint16(v.Bytes[i])<<8|uint16(v.Bytes[i+1]))
		}
	default:
		return "", false
	}
	return string(utf16.Decode(units)), true
}

func escape(text string) string {
	const blanks = " \r"
	start, end := len(text)-len(strings.TrimLeft(text, blanks)), len(strings.TrimRight(text, blanks))
	var escaped strings.Builder
	for i, b := range []byte(text) {
		if b == 0 {
			escaped.WriteString(`\00`)
			continue
		}
		if i < start || i >= end || strings.IndexByte(`,=+<>#;"\`, b) >= 0 {
			escaped.WriteByte('\\')
		}
		escaped.WriteByte(b)
	}
	return escaped.String()
}
