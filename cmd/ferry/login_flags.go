package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

// loginFlags say who a command is and whom it trusts, on the admin port and the client ports alike.
type loginFlags struct{ user, password, ca, cert, key string }

// The environment is read later, and not as defaults, so that --help shows no password.
func (f *loginFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.user, "user", "", "user `NAME` ($FERRY_USER)")
	flags.StringVar(&f.password, "password", "", "`PASSWORD`; other users of this machine can see a flag, so prefer $FERRY_PASSWORD")
	flags.StringVar(&f.ca, "ca", "", "PEM `FILE` of the authorities to trust for TLS ($FERRY_CA)")
	flags.StringVar(&f.cert, "cert", "", "PEM `FILE` of a client certificate ($FERRY_CERT)")
	flags.StringVar(&f.key, "key", "", "PEM `FILE` of its key ($FERRY_KEY)")
}

func (f *loginFlags) credentials() (user, password string) {
	return cmp.Or(f.user, os.Getenv("FERRY_USER")), cmp.Or(f.password, os.Getenv("FERRY_PASSWORD"))
}

func (f *loginFlags) tlsConfig() (*tls.Config, error) {
	ca, cert := cmp.Or(f.ca, os.Getenv("FERRY_CA")), cmp.Or(f.cert, os.Getenv("FERRY_CERT"))
	if ca == "" && cert == "" {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca != "" {
		authorities, err := os.ReadFile(ca)
		if err != nil {
			return nil, fmt.Errorf("--ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("--ca: %s holds no PEM certificate", ca)
		}
	}
	if cert != "" {
		pair, err := tls.LoadX509KeyPair(cert, cmp.Or(f.key, os.Getenv("FERRY_KEY"), cert))
		if err != nil {
			return nil, fmt.Errorf("--cert and --key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
