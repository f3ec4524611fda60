package config

// TransactionSettings are the settings of the transaction coordinator.
type TransactionSettings struct{}

var transactionSections []section
