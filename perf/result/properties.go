package result

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kbench/kbench/internal/security"
	"github.com/kbench/kbench/net/client"
)

var secretKey = regexp.MustCompile(`(?i)password|secret|token|credential|jaas|user\.info|\.key$`)

var listenerPrefix = regexp.MustCompile(`^listener\.name\.[^.]+\.`)

func mayBeSecret(key string) bool {
	key = listenerPrefix.ReplaceAllString(strings.TrimSpace(key), "")
	return secretKey.MatchString(key) || security.IsKey(key) && key != "security.protocol" && key != "sasl.mechanism"
}

// AddProperties copies Kafka properties into settings, each under prefix, and
// hides the values of those that may hold a secret.
func AddProperties(settings map[string]string, prefix string, properties map[string]string) {
	for key, value := range properties {
		if mayBeSecret(key) {
			value = "[hidden]"
		}
		settings[prefix+key] = value
	}
}

// AddClientProperties is AddProperties for a user's file, under "client.". It
// leaves out what neither a producer nor a consumer uses: the file may be shared
// with other software, whose secrets have names that nobody can list.
func AddClientProperties(settings, properties map[string]string) {
	ignored := func(warning string) bool { return strings.Contains(warning, "no effect") }
	used := maps.Clone(properties)
	maps.DeleteFunc(used, func(key, value string) bool {
		one := map[string]string{key: value}
		_, asProducer, _ := client.ParseProducerConfig(one)
		_, asConsumer, _ := client.ParseConsumerConfig(one)
		return slices.ContainsFunc(asProducer, ignored) && slices.ContainsFunc(asConsumer, ignored)
	})
	AddProperties(settings, "client.", used)
}
