package config

func (c *Config) keyStoreSettings() []setting {
	tls := &c.Transport.TLS
	return []setting{
		{"tls.key_store", "a JKS or PKCS12 file in the place of --tls-cert and --tls-key", path(&tls.KeyStore, "FILE")},
		{"tls.key_store_password", "its password", secret(text(&tls.KeyStorePassword, "TEXT"))},
		{"tls.key_alias", "which of a JKS file's keys to use, if it has several", text(&tls.KeyAlias, "NAME")},
		{"tls.key_password", "that key's password, if it is not the file's", secret(text(&tls.KeyPassword, "TEXT"))},
		{"tls.trust_store", "a JKS or PKCS12 file in the place of --tls-client-ca", path(&tls.TrustStore, "FILE")},
		{"tls.trust_store_password", "its password", secret(text(&tls.TrustStorePassword, "TEXT"))},
	}
}
