// Package securitytest makes certificates for tests.
package securitytest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"testing"
	"time"
)

// An Authority issues certificates as PEM files that last as long as the test.
type Authority struct {
	// File holds the authority's own certificate: a trust store.
	File string

	t           testing.TB
	folder      string
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// An Identity is a certificate and its key.
type Identity struct {
	// CertFile and KeyFile hold one each, as librdkafka wants them. Keystore holds
	// both, as Java does.
	CertFile, KeyFile, Keystore string

	Certificate *x509.Certificate
	Key         *ecdsa.PrivateKey
	authority   *Authority
}

// NewAuthority returns an authority that nothing trusts yet.
func NewAuthority(t testing.TB) *Authority {
	a := &Authority{t: t, folder: t.TempDir()}
	self := a.issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority " + rand.Text()[:6]},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	a.File, a.certificate, a.key = self.CertFile, self.Certificate, self.Key
	return a
}

// Server issues a certificate for CN=name that is good for localhost, 127.0.0.1
// and ::1, and as a client's too.
func (a *Authority) Server(name string) Identity {
	return a.issue(&x509.Certificate{
		Subject:  pkix.Name{CommonName: name},
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	})
}

// Client issues a certificate for CN=name that lists no host.
func (a *Authority) Client(name string) Identity {
	return a.issue(&x509.Certificate{Subject: pkix.Name{CommonName: name}})
}

// Properties returns the Java properties by which a broker or a client presents
// the identity and trusts its authority.
func (i Identity) Properties() map[string]string {
	return map[string]string{
		"ssl.keystore.type": "PEM", "ssl.keystore.location": i.Keystore,
		"ssl.truststore.type": "PEM", "ssl.truststore.location": i.authority.File,
	}
}

func (a *Authority) issue(template *x509.Certificate) Identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	a.check(err)
	template.NotBefore, template.NotAfter = time.Now().AddDate(0, 0, -1), time.Now().AddDate(1, 0, 0)
	template.KeyUsage |= x509.KeyUsageDigitalSignature
	parent, signer := a.certificate, a.key
	if parent == nil {
		parent, signer = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	a.check(err)
	certificate, err := x509.ParseCertificate(der)
	a.check(err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	a.check(err)
	certBlock, keyBlock := &pem.Block{Type: "CERTIFICATE", Bytes: der}, &pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}
	return Identity{
		CertFile: a.write(certBlock), KeyFile: a.write(keyBlock), Keystore: a.write(keyBlock, certBlock),
		Certificate: certificate, Key: key, authority: a,
	}
}

func (a *Authority) write(blocks ...*pem.Block) string {
	file, err := os.CreateTemp(a.folder, "*.pem")
	a.check(err)
	for _, block := range blocks {
		a.check(pem.Encode(file, block))
	}
	a.check(file.Close())
	return file.Name()
}

func (a *Authority) check(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}
