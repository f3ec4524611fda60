package authn

import (
	"encoding/hex"
	"testing"
)

// The names are what Java's X500Principal.getName gives for these subjects.
func TestNamesAreSpeltAsJavaDoes(t *testing.T) {
	for subject, want := range map[string]string{
		"305c310b3009060355040613024445310b3009060355040813024e57310e300c06035504070c054bc3b66c6e31133011060355040a130a41636d652c20496e632e310d300b060355040b130453686f70310c300a06035504031303616e6e": `CN=ann,OU=Shop,O=Acme\, Inc.,L=Köln,ST=NW,C=DE`,
		"304f310b300906035504051302313231173015060a0992268993f22c64011916076578616d706c653111300f060a0992268993f22c6401011301373114301206092a864886f70d01090116056140622e63":                           `1.2.840.113549.1.9.1=#16056140622e63,UID=7,DC=example,2.5.4.5=#13023132`,
		"30293111300f06035504090c08783d31233b3c793e3114300806035504031301613008060355040b130162":                                                                                                       `CN=a+OU=b,STREET=x\=1\#\;\<y\>`,
		// Java garbles a BMPString and a T61String, so that two names may become one.
		"3028310a3008060355040b020105310b3009060355040a1402e462310d300b06035504031e0400e40062": `CN=äb,O=äb,OU=#020105`,
	} {
		der, _ := hex.DecodeString(subject)
		if got, err := DistinguishedName(der); got != want {
			t.Errorf("got %s and %v, want %s", got, err, want)
		}
	}
}

func TestAnEmptySubjectIsNobody(t *testing.T) {
	if name, err := Rules(nil).User([]byte{0x30, 0}); err == nil {
		t.Errorf("got %q", name)
	}
}
