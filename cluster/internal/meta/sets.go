package meta

import "slices"

// Union returns a followed by the members of b that a lacks. Like Without and
// Within, it changes neither argument, and its result may share their memory.
func Union(a, b []BrokerID) []BrokerID { return append(slices.Clip(a), Without(b, a...)...) }

// Without returns the members of a that are not in b.
func Without(a []BrokerID, b ...BrokerID) []BrokerID {
	return Filter(a, func(id BrokerID) bool { return !slices.Contains(b, id) })
}

// Within returns the members of a that are in b.
func Within(a, b []BrokerID) []BrokerID {
	return Filter(a, func(id BrokerID) bool { return slices.Contains(b, id) })
}

// Filter returns the members of a that pass, in order, or nil if none does.
func Filter(a []BrokerID, keep func(BrokerID) bool) (kept []BrokerID) {
	for _, id := range a {
		if keep(id) {
			kept = append(kept, id)
		}
	}
	return kept
}
