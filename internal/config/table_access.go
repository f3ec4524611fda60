package config

// AccessSettings are the settings that say what a client may do.
type AccessSettings struct{}

var accessSections []section
