package security

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/youmark/pkcs8"
)

var (
	pemBlock  = regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END [A-Z0-9 ]+-----`)
	pemHeader = regexp.MustCompile(`(Proc-Type|DEK-Info):\s*(\S+)`)
)

// decodePEM takes any space between the lines of a block. A properties file's
// continued lines arrive joined, and a command line may spell a break as \n.
func (o opening) decodePEM(text string) (*store, error) {
	matches := pemBlock.FindAllStringSubmatch(strings.NewReplacer(`\n`, "\n", `\r`, "").Replace(text), -1)
	if len(matches) != strings.Count(text, "-----BEGIN") {
		return nil, errors.New(`a PEM block has no END line (in a properties file, every line of it but the last must end with \)`)
	}
	found := &store{}
	for i, match := range matches {
		kind, body := match[1], match[2]
		lines := append(pemHeader.FindAllString(body, -1), strings.Fields(pemHeader.ReplaceAllString(body, ""))...)
		block, _ := pem.Decode(fmt.Appendf(nil, "-----BEGIN %s-----\n%s\n-----END %[1]s-----\n", kind, strings.Join(lines, "\n")))
		var err error
		switch {
		case block == nil:
			err = fmt.Errorf("PEM block %d is not valid base64", i+1)
		case kind == "CERTIFICATE":
			err = found.addCertificate(block.Bytes)
		case strings.HasSuffix(kind, "PRIVATE KEY") && o.withKey:
			err = o.addPEMKey(found, block)
		}
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (o opening) addPEMKey(found *store, block *pem.Block) error {
	secret := []byte(o.key.value)
	if block.Type == "ENCRYPTED PRIVATE KEY" {
		key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, secret)
		switch {
		case err == nil:
			return found.setKey(key, nil)
		case len(secret) == 0 || strings.Contains(err.Error(), "incorrect password"):
			return o.key.wrong()
		}
		return fmt.Errorf("%w; encrypt the key anew with: openssl pkcs8 -topk8 -v2 aes-256-cbc", err)
	}
	der, encrypted := block.Bytes, block.Headers["DEK-Info"] != ""
	var err error
	if encrypted {
		der, err = x509.DecryptPEMBlock(block, secret) //nolint:staticcheck // weak, but it is what OpenSSL 1 wrote and librdkafka reads
	}
	if err == nil {
		switch block.Type {
		case "RSA PRIVATE KEY":
			err = found.setKey(x509.ParsePKCS1PrivateKey(der))
		case "EC PRIVATE KEY":
			err = found.setKey(x509.ParseECPrivateKey(der))
		default:
			err = found.setKey(x509.ParsePKCS8PrivateKey(der))
		}
	}
	if err != nil && encrypted {
		return o.key.wrong()
	}
	return err
}
