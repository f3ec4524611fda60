package security

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"golang.org/x/text/encoding/charmap"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/kbench/kbench/internal/textfile"
)

// A store is the content of a key store, a trust store or PEM text.
type store struct {
	where        string
	key          crypto.Signer
	certificates []*x509.Certificate
}

func (s *store) setKey(key crypto.PrivateKey, err error) error {
	signer, ok := key.(crypto.Signer)
	switch {
	case err != nil:
		return errors.New("the private key is damaged, or is not an RSA, EC or Ed25519 key")
	case !ok:
		return errors.New("the private key cannot sign")
	case s.key != nil:
		return errors.New("it holds more than one private key")
	}
	s.key = signer
	return nil
}

func (s *store) addCertificate(der []byte) error {
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return fmt.Errorf("certificate %d: %w", len(s.certificates)+1, err)
	}
	s.certificates = append(s.certificates, certificate)
	return nil
}

// An opening says how to open a store.
type opening struct {
	store, key password
	withKey    bool
}

func (o opening) decode(data []byte) (found *store, err error) {
	// The libraries hand a damaged file's lengths to block ciphers, which panic.
	defer func() {
		if recover() != nil {
			found, err = nil, errors.New("it is damaged")
		}
	}()
	const sequenceTag = 0x30
	switch text, _ := textfile.Decode(data); {
	case bytes.HasPrefix(data, []byte{0xFE, 0xED, 0xFE, 0xED}):
		return o.decodeJKS(data)
	case bytes.Contains(text, []byte("-----BEGIN")):
		return o.decodePEM(string(text))
	case len(data) > 0 && data[0] == sequenceTag:
		if certificates, err := x509.ParseCertificates(data); err == nil {
			return &store{certificates: certificates}, nil
		}
		return o.decodePKCS12(data)
	}
	return nil, errors.New("it is not PEM, PKCS12 or JKS")
}

func (o opening) decodePKCS12(data []byte) (*store, error) {
	trusted, err := pkcs12.DecodeTrustStore(data, o.store.value)
	if err == nil {
		return &store{certificates: trusted}, nil
	}
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return nil, o.store.wrong()
	}
	key, first, others, keyErr := pkcs12.DecodeChain(data, o.store.value)
	switch {
	case keyErr == nil:
		found := &store{certificates: append([]*x509.Certificate{first}, others...)}
		return found, found.setKey(key, nil)
	case strings.Contains(keyErr.Error(), "private key missing"):
		return nil, errors.New("it holds no private key, and no certificate that is marked as trusted: use keytool -importcert, or the PEM file itself")
	case strings.Contains(keyErr.Error(), "no MAC in data") && o.store.value != "":
		return opening{store: password{key: o.store.key}}.decodePKCS12(data) // as Java does, whatever the password
	}
	return nil, fmt.Errorf("cannot read it as PKCS12: %w", keyErr)
}

// jksBytes suits the library, which takes each byte for a character.
func (p password) jksBytes() ([]byte, error) {
	encoded, err := charmap.ISO8859_1.NewEncoder().Bytes([]byte(p.value))
	if err != nil {
		return nil, fmt.Errorf("%s has characters beyond Latin-1: convert the store to PKCS12", p.key)
	}
	return encoded, nil
}

func (o opening) decodeJKS(data []byte) (*store, error) {
	storePassword, err := o.store.jksBytes()
	if err != nil {
		return nil, err
	}
	jks := keystore.New(keystore.WithOrderedAliases(), keystore.WithCaseExactAliases())
	// The password of a JKS store only checks its integrity. Java reads one
	// without, and people leave it out for trust stores.
	if err := jks.Load(bytes.NewReader(data), storePassword); err != nil && err.Error() != "got invalid digest" {
		return nil, fmt.Errorf("cannot read it as JKS: %w", err)
	} else if err != nil && o.store.value != "" {
		return nil, o.store.wrong()
	}
	found := &store{}
	for _, alias := range jks.Aliases() {
		chain, _ := jks.GetPrivateKeyEntryCertificateChain(alias)
		if trusted, err := jks.GetTrustedCertificateEntry(alias); err == nil {
			chain = append(chain, trusted.Certificate)
		}
		for _, certificate := range chain {
			if err := found.addCertificate(certificate.Content); err != nil {
				return nil, err
			}
		}
		if !o.withKey || !jks.IsPrivateKeyEntry(alias) {
			continue
		}
		keyPassword, err := o.key.jksBytes()
		if err != nil {
			return nil, err
		}
		entry, err := jks.GetPrivateKeyEntry(alias, keyPassword)
		if err != nil {
			return nil, fmt.Errorf("the key %.100q: %w", alias, password{"ssl.key.password", o.key.value}.wrong())
		}
		if err := found.setKey(x509.ParsePKCS8PrivateKey(entry.PrivateKey)); err != nil {
			return nil, err
		}
	}
	return found, nil
}
