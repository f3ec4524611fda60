package config

// SecuritySettings are the settings of encryption and authentication.
type SecuritySettings struct{}

var securitySections []section
