package config_test

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kbench/kbench/internal/config"
	"github.com/kbench/kbench/net/client"
)

// FuzzProperties reads a file, which must survive being written again, and hands
// it to everything that takes properties.
func FuzzProperties(f *testing.F) {
	f.Add([]byte("node.id=1\r\nlisteners = A://127.0.0.1:1,\\\n  C://[::1]:2\nlistener.security.protocol.map:A:PLAINTEXT,C:PLAINTEXT\n" +
		"controller.listener.names C\ncontroller.quorum.voters=1@[::1]:2\ninter.broker.listener.name=A\nlog.dirs=C:\\\\a,b\nlog.retention.hours=9"))
	f.Add([]byte("acks=ALL\nbootstrap.servers=SSL://a:1\nlinger.ms=9\nsecurity.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n" +
		"sasl.jaas.config=a.PlainLoginModule required username=\"\\ud83d\\ude00\" password=b;\npartition.assignment.strategy=RangeAssignor"))
	f.Add([]byte("cleanup.policy=compact,delete\nleader.replication.throttled.replicas=0:1,2:3\nmin.cleanable.dirty.ratio=0.5\nsegment.ms=1"))
	defaults, _, err := config.ParseServer(nil)
	if err != nil {
		f.Fatal(err)
	}
	path := filepath.Join(f.TempDir(), "again.properties")
	f.Fuzz(func(t *testing.T, text []byte) {
		props, err := config.ParseProperties(text)
		if err != nil {
			return
		}
		if err := config.WriteProperties(path, props); err != nil {
			t.Fatal(err)
		}
		if again, err := config.ReadProperties(path); err != nil || !maps.Equal(again, props) {
			t.Fatalf("%q was written, and read as %q, %v", props, again, err)
		}
		// These would have a file opened.
		maps.DeleteFunc(props, func(key, _ string) bool {
			return strings.Contains(key, ".location") || strings.Contains(key, "login.config")
		})
		_, _, _ = client.ParseProducerConfig(props)
		_, _, _ = client.ParseConsumerConfig(props)
		if server, _, err := config.ParseServer(props); err == nil {
			server.Topic(nil)
		}
		for key, value := range props {
			if config.CheckDynamic(config.TopicScope, key, value) == nil {
				defaults.Topic(map[string]string{key: value})
			}
			if config.CheckDynamic(config.BrokerScope, key, value) == nil {
				defaults.WithDynamic(nil, map[string]string{key: value}).Topic(nil)
			}
		}
	})
}
