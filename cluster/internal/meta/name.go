package meta

import (
	"errors"
	"fmt"
	"strings"
)

// TransactionsTopic holds the state of each transactional id.
const TransactionsTopic = "__transaction_state"

const maxTopicNameBytes = 249

// CheckTopicName refuses what Kafka refuses. A name becomes part of a path, so
// this is also what keeps every partition inside the data folder.
func CheckTopicName(name string) error {
	illegal := func(r rune) bool {
		legal := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '.' || r == '_' || r == '-'
		return !legal
	}
	switch {
	case name == "" || name == "." || name == "..":
		return errors.New(`a topic name cannot be empty, "." or ".."`)
	case len(name) > maxTopicNameBytes:
		return fmt.Errorf("a topic name has at most %d characters, not %d", maxTopicNameBytes, len(name))
	case strings.ContainsFunc(name, illegal):
		return fmt.Errorf("the topic name %q has characters other than ASCII letters, digits, '.', '_' and '-'", name)
	}
	return nil
}

// Internal reports whether only coordinators may write to the topic.
func Internal(topic string) bool { return topic == OffsetsTopic || topic == TransactionsTopic }
