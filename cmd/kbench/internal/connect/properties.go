package connect

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbench/kbench/cmd/kbench/internal/cli"
	"github.com/kbench/kbench/internal/config"
	"github.com/kbench/kbench/internal/security"
)

// Properties are settings by their Java names.
type Properties map[string]string

// ReadProperties returns those of a file, if one is named, overridden by pairs
// of the form key=value.
func ReadProperties(file string, pairs []string) (Properties, error) {
	props := Properties{}
	if file != "" {
		var err error
		if props, err = config.ReadProperties(file); err != nil {
			return nil, cli.Usage(err)
		}
	}
	for i, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if key = strings.TrimSpace(key); !ok || key == "" {
			return nil, cli.Usagef("property %d on the command line is not of the form key=value", i+1)
		}
		props[key] = value
	}
	return props, nil
}

// Default sets a property unless it is set.
func (p Properties) Default(key, value string) {
	if _, set := p[key]; !set {
		p[key] = value
	}
}

// Is reports whether a property has one of the values, in any case.
func (p Properties) Is(key string, values ...string) bool {
	return slices.ContainsFunc(values, func(value string) bool { return strings.EqualFold(strings.TrimSpace(p[key]), value) })
}

// A Values reads typed values from properties. It keeps the first error, and
// knows which properties nobody asked for.
type Values struct {
	props Properties
	asked map[string]bool
	err   error
}

// NewValues returns a reader of props.
func NewValues(props Properties) *Values { return &Values{props: props, asked: map[string]bool{}} }

// Lookup returns a property as it was given.
func (v *Values) Lookup(key string) (value string, set bool) {
	v.asked[key] = true
	value, set = v.props[key]
	return value, set
}

// Text returns a property as it was given, or fallback.
func (v *Values) Text(key, fallback string) string {
	if value, set := v.Lookup(key); set {
		return value
	}
	return fallback
}

// Choice returns a property that must be one of the choices, the first of
// which is its default.
func (v *Values) Choice(key string, choices ...string) string {
	value := strings.TrimSpace(v.Text(key, choices[0]))
	for _, choice := range choices {
		if strings.EqualFold(value, choice) {
			return choice
		}
	}
	v.Refuse("%s must be one of %s, not %q", key, strings.Join(choices, ", "), value)
	return choices[0]
}

// Bool returns a property that must be true or false.
func (v *Values) Bool(key string, fallback bool) bool {
	return v.Choice(key, strconv.FormatBool(fallback), strconv.FormatBool(!fallback)) == "true"
}

func (v *Values) number(key string, fallback int32) int32 {
	value, set := v.Lookup(key)
	if !set {
		return fallback
	}
	n, err := strconv.ParseUint(strings.TrimSpace(value), 10, 31)
	if err != nil {
		v.Refuse("%s must be a whole number from 0 to 2147483647, not %q", key, value)
		return fallback
	}
	return int32(n)
}

func (v *Values) millis(key string, fallback int32) time.Duration {
	return time.Duration(v.number(key, fallback)) * time.Millisecond
}

// Refuse records what is wrong with a value.
func (v *Values) Refuse(format string, args ...any) {
	if v.err == nil {
		v.err = cli.Usagef(format, args...)
	}
}

// Finish returns the first error. Without one, it warns of the properties that
// nobody asked for.
func (v *Values) Finish(stderr io.Writer) error {
	if v.err != nil {
		return v.err
	}
	var unused []string
	known := slices.Sorted(maps.Keys(v.asked))
	for _, key := range slices.Sorted(maps.Keys(v.props)) {
		if v.asked[key] {
			continue
		}
		if successor, ok := successors[key]; ok {
			key += " (replaced by " + successor + ")"
		} else if meant, ok := config.Suggest(key, known); ok {
			key += " (did you mean " + meant + "?)"
		}
		unused = append(unused, key)
	}
	if len(unused) > 0 {
		fmt.Fprintf(stderr, "Warning: these properties have no effect here: %s\n", strings.Join(unused, ", "))
	}
	return nil
}

// successors maps the properties of Kafka's first clients to today's.
var successors = map[string]string{
	"request.required.acks":              "acks",
	"producer.type":                      "linger.ms",
	"block.on.buffer.full":               "max.block.ms",
	"batch.num.messages":                 "batch.size",
	"queue.buffering.max.ms":             "linger.ms",
	"queue.buffering.max.messages":       "buffer.memory",
	"message.send.max.retries":           "retries",
	"compressed.topics":                  "compression.type",
	"topic.metadata.refresh.interval.ms": "metadata.max.age.ms",
	"metadata.broker.list":               "bootstrap.servers",
	"zookeeper.connect":                  "bootstrap.servers",
}

// A Role says which properties apply to a client.
type Role int

// The roles. A Consumer joins a group if group.id is set.
const (
	Admin Role = iota
	Producer
	Consumer
)

// settings is what the properties come to.
type settings struct {
	seeds        []string
	common, opts []kgo.Opt // for any client; for the role
	security     *security.Client
	autoCreate   bool

	dialTimeout, apiTimeout, maxBlock, deliveryTimeout time.Duration
}

func translate(role Role, props Properties, stderr io.Writer) (*settings, error) {
	secured, rest, err := security.ParseClient(props)
	if err != nil {
		return nil, err
	}
	v := NewValues(rest)
	seeds, err := parseSeeds(secured, v.Text("bootstrap.servers", ""))
	if err != nil {
		return nil, err
	}
	backoff := v.millis("retry.backoff.ms", 100)
	maxBackoff := v.millis("retry.backoff.max.ms", 1000)
	dialTimeout := v.millis("socket.connection.setup.timeout.ms", 4000)
	s := &settings{seeds: seeds, security: secured, dialTimeout: dialTimeout, common: []kgo.Opt{
		kgo.SeedBrokers(seeds...),
		kgo.ClientID(v.Text("client.id", "kbench")),
		kgo.DisableClientMetrics(),
		kgo.DialTimeout(dialTimeout),
		kgo.RequestTimeoutOverhead(v.millis("request.timeout.ms", 30_000)),
		kgo.MetadataMaxAge(v.millis("metadata.max.age.ms", 300_000)),
		kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return min(backoff<<min(max(tries-1, 0), 10), maxBackoff) }),
	}}
	s.common = append(s.common, secured.KgoOpts()...)
	switch role {
	case Admin:
		s.apiTimeout = v.millis("default.api.timeout.ms", 60_000)
		s.opts = []kgo.Opt{kgo.RetryTimeout(min(s.apiTimeout, 10*time.Second))}
	case Producer:
		s.maxBlock = v.millis("max.block.ms", 10_000)
		s.deliveryTimeout, s.autoCreate = v.millis("delivery.timeout.ms", 120_000), true
		s.opts = producerOptions(v)
	case Consumer:
		s.maxBlock, s.autoCreate = 5*time.Second, v.Bool("allow.auto.create.topics", true)
		s.opts = consumerOptions(v)
	}
	return s, v.Finish(stderr)
}

func parseSeeds(secured *security.Client, list string) ([]string, error) {
	var seeds []string
	for seed := range strings.SplitSeq(list, ",") {
		seed, err := secured.CutScheme(strings.TrimSpace(seed))
		if err != nil {
			return nil, err
		} else if seed == "" {
			continue
		}
		host, port, _ := net.SplitHostPort(seed)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" {
			return nil, fmt.Errorf("bootstrap server %q is not of the form HOST:PORT", seed)
		}
		seeds = append(seeds, seed)
	}
	if len(seeds) == 0 {
		return nil, errors.New("no address: give --bootstrap-server HOST:PORT")
	}
	return seeds, nil
}
