package config

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxPropertiesBytes = 4 << 20

var lineEnd = regexp.MustCompile(`[ \t]*(\r\n|\r|\n|\z)`)

// ReadProperties reads a Java properties file in UTF-8, or in UTF-16 with a
// byte-order mark. Space at the end of a line is dropped, ${...} is not
// expanded, and the last of two values for one key wins.
func ReadProperties(path string) (map[string]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	decoded := transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, maxPropertiesBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxPropertiesBytes:
		return nil, fmt.Errorf("%s is larger than %d MiB, the limit for a properties file", path, maxPropertiesBytes>>20)
	case bytes.IndexByte(text, 0) >= 0:
		return nil, fmt.Errorf("%s is not a properties file in UTF-8: it holds zero bytes", path)
	}
	// The parser continues a line only where a bare line feed follows the backslash.
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes(lineEnd.ReplaceAll(text, []byte("\n")))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	props := make(map[string]string, parsed.Len())
	for key, value := range parsed.Map() {
		// A stray byte stands for a character that is now unknown; in a path or
		// a password, going on would silently use another one.
		if strings.ContainsRune(key+value, '\uFFFD') {
			return nil, fmt.Errorf("%s has characters that are not UTF-8 outside its comments: save it as UTF-8", path)
		}
		props[key] = value
	}
	return props, nil
}
