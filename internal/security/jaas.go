package security

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kbench/kbench/internal/textfile"
)

// jaasFileKey is the system property by which Java finds a JAAS file. Here it
// is an ordinary property.
const jaasFileKey = "java.security.auth.login.config"

// A JAASEntry is a login module and its options, which hold secrets.
type JAASEntry struct {
	Module  string
	Options map[string]string
}

// ParseJAAS reads the value of sasl.jaas.config: MODULE required name="value" ... ;
func ParseJAAS(text string) (JAASEntry, error) {
	p := &jaasParser{rest: text}
	entry, err := p.entry()
	if err == nil && p.next().kind != endOfText {
		err = errors.New("more follows the semicolon: give one login module, and put values in quotes")
	}
	return entry, err
}

// ReadJAASFile returns the entries in one section of a JAAS file, such as
// KafkaClient or KafkaServer, or none if there is no such section.
func ReadJAASFile(path, section string) ([]JAASEntry, error) {
	text, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	p := &jaasParser{rest: string(text)}
	sections, err := p.sections()
	if err != nil {
		return nil, fmt.Errorf("%s, line %d: %w", path, 1+strings.Count(string(text[:len(text)-len(p.rest)]), "\n"), err)
	}
	return sections[section], nil
}

var jaasOption = regexp.MustCompile(`-D` + regexp.QuoteMeta(jaasFileKey) + `==?(?:file:)?(\S+)`)

// JAASFileOfEnvironment returns the JAAS file that KAFKA_OPTS gives Kafka's
// scripts, or "".
func JAASFileOfEnvironment() string {
	if match := jaasOption.FindStringSubmatch(os.Getenv("KAFKA_OPTS")); match != nil {
		return match[1]
	}
	return ""
}

// A token's kind is one of these, or the punctuation mark that it is.
const (
	endOfText = iota
	word
	quoted
	unreadable
)

type token struct {
	kind byte
	text string
}

// A jaasParser quotes nothing in its errors: after a misplaced quotation mark
// any token may be part of a password.
type jaasParser struct{ rest string }

var (
	jaasSpace  = regexp.MustCompile(`\A(?:\s+|//[^\r\n]*|/\*(?s:.*?)\*/)*`)
	jaasToken  = regexp.MustCompile(`\A(?:[{};=]|"(?:[^"\\\r\n]|\\.)*"|'(?:[^'\\\r\n]|\\.)*'|[^\s{};="']+)`)
	jaasEscape = regexp.MustCompile(`\\([0-3][0-7]{2}|[0-7]{1,2}|.)`)
)

func (p *jaasParser) next() token {
	p.rest = p.rest[len(jaasSpace.FindString(p.rest)):]
	text := jaasToken.FindString(p.rest)
	p.rest = p.rest[len(text):]
	switch {
	case text == "" && p.rest == "":
		return token{kind: endOfText}
	case text == "":
		return token{kind: unreadable}
	case text[0] == '"' || text[0] == '\'':
		return token{quoted, jaasEscape.ReplaceAllStringFunc(text[1:len(text)-1], unescape)}
	case strings.Contains("{};=", text[:1]):
		return token{kind: text[0]}
	}
	return token{word, text}
}

// unescape follows Java's StreamTokenizer.
func unescape(escape string) string {
	if code, err := strconv.ParseUint(escape[1:], 8, 8); err == nil {
		return string(rune(code))
	}
	if i := strings.Index("abfnrtv", escape[1:]); i >= 0 {
		return "\a\b\f\n\r\t\v"[i : i+1]
	}
	return escape[1:]
}

func (p *jaasParser) skip(kind byte) bool {
	before := p.rest
	if p.next().kind == kind {
		return true
	}
	p.rest = before
	return false
}

func (t token) isText() bool { return t.kind == word || t.kind == quoted }

func (p *jaasParser) entry() (JAASEntry, error) {
	module, flag := p.next(), p.next()
	if module.kind != word || !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, strings.ToLower(flag.text)) {
		return JAASEntry{}, errors.New(`an entry must start with a login module and the word "required"`)
	}
	entry := JAASEntry{Module: module.text, Options: map[string]string{}}
	for position := 1; !p.skip(';'); position++ {
		name := p.next()
		if name.kind == endOfText || name.kind == '}' {
			return JAASEntry{}, errors.New(`the entry does not end with a semicolon (in a properties file, every line of it but the last must end with \)`)
		}
		assigned := p.skip('=')
		value := p.next()
		if !name.isText() || !assigned || !value.isText() {
			return JAASEntry{}, fmt.Errorf(`option %d is not of the form name="value"`, position)
		}
		if strings.HasPrefix(value.text, "“") && value.kind == word {
			return JAASEntry{}, fmt.Errorf(`option %d has curly quotation marks: write "`, position)
		}
		if strings.ContainsRune(name.text+value.text, '\uFFFD') {
			return JAASEntry{}, fmt.Errorf("option %d has characters that are not UTF-8", position)
		}
		entry.Options[name.text] = value.text
	}
	return entry, nil
}

func (p *jaasParser) sections() (map[string][]JAASEntry, error) {
	sections := map[string][]JAASEntry{}
	for !p.skip(endOfText) {
		name := p.next()
		if !name.isText() || !p.skip('{') {
			return nil, errors.New("a section must start like KafkaClient {")
		}
		if _, twice := sections[name.text]; twice {
			return nil, errors.New("an earlier section has the same name")
		}
		var entries []JAASEntry
		for !p.skip('}') {
			entry, err := p.entry()
			if err != nil {
				return nil, err
			}
			entries = append(entries, entry)
		}
		p.skip(';')
		sections[name.text] = entries
	}
	return sections, nil
}
