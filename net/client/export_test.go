package client

// FirstProtocol returns cfg for a producer that keeps to the first protocol of
// transactions.
func FirstProtocol(cfg ProducerConfig) ProducerConfig {
	cfg.firstProtocol = true
	return cfg
}
