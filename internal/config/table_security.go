package config

// SecuritySettings are the settings of encryption and authentication.
type SecuritySettings struct {
	// NodePrincipals are what this node authenticates as towards brokers and
	// controllers. The driver fills them in.
	NodePrincipals []string
}

var securitySections []section
