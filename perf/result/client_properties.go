package result

import (
	"maps"
	"slices"
	"strings"

	"github.com/kbench/kbench/net/client"
)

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
