package replica

// counts are the events that a Set has seen since it was made.
type counts struct{}
