package bridge

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/endpoint"
)

// Config describes a bridge that this cluster dials: ActiveMQ's networkConnector.
type Config struct {
	// Name tells the bridge's outboxes from others, so it has to stay the same.
	Name string
	// URL is static:(a,b) for a link to each broker, or masterslave:(a,b), static:(failover:(a,b))
	// or failover:(a,b) for one link to whichever answers.
	URL string
	// User and Password log in at the other broker.
	User, Password string
	// LocalUser is whose rights the bridge has here. Without one it has all.
	LocalUser string
	// CA, Cert and Key are PEM files for ssl:// addresses, read at each connection.
	CA, Cert, Key string
	Options
}

// Check says what is wrong with the bridge.
func (c *Config) Check() error {
	if !validName.MatchString(c.Name) {
		return fmt.Errorf("the name %q must be 1 to 100 letters, digits, dots, dashes or underscores", c.Name)
	}
	if _, err := parseURL(c.URL); err != nil {
		return err
	}
	if _, err := c.tlsConfig(); err != nil {
		return err
	}
	return c.check()
}

var validName = regexp.MustCompile(`^[\w.-]{1,100}$`)

func (c *Config) tlsConfig() (*tls.Config, error) {
	config := new(tls.Config)
	if c.CA != "" {
		text, err := os.ReadFile(c.CA)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s holds no PEM certificate", c.CA)
		}
	}
	if (c.Cert == "") != (c.Key == "") {
		return nil, errors.New("a certificate and its key go together")
	}
	if c.Cert != "" {
		certificate, err := tls.LoadX509KeyPair(c.Cert, c.Key)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

// parseURL returns the addresses of each broker that the URL names.
func parseURL(text string) (brokers [][]endpoint.Address, err error) {
	text = strings.ReplaceAll(strings.TrimSpace(text), "&amp;", "&")
	items := []string{text}
	switch scheme, rest, _ := strings.Cut(text, ":"); scheme {
	case "":
		return nil, errors.New("no URL is given: want one such as static:(tcp://host:61616)")
	case "masterslave":
		items[0] = "failover:" + rest
	case "static":
		if items, err = splitList(strings.TrimPrefix(rest, "//")); err != nil {
			return nil, err
		}
	case "multicast", "zeroconf", "ldap", "discovery":
		return nil, fmt.Errorf("brokers cannot be found by %s: list them, as in static:(tcp://a:61616,tcp://b:61616)", scheme)
	}
	for _, item := range items {
		addresses, _, err := endpoint.Parse(item, false)
		if err != nil {
			return nil, err
		}
		brokers = append(brokers, addresses)
	}
	return brokers, nil
}

// splitList returns the items of (a,b)?options, which may hold lists of their own.
func splitList(text string) (items []string, err error) {
	if !strings.HasPrefix(text, "(") {
		text = "(" + text + ")"
	}
	depth, start := 0, 1
	for i, c := range text {
		switch c {
		case '(':
			depth++
		case ')':
			depth--
		}
		if depth == 0 || depth == 1 && c == ',' {
			items, start = append(items, strings.TrimSpace(text[start:i])), i+1
		}
		if depth == 0 {
			if rest := text[start:]; rest == "" || rest[0] == '?' {
				return slices.DeleteFunc(items, func(item string) bool { return item == "" && len(items) > 1 }), nil
			}
			break
		}
	}
	return nil, errors.New("the URL is not of the form static:(tcp://a:61616,tcp://b:61616)?options")
}

func checkDestinations(list []message.Destination) error {
	for _, d := range list {
		if err := d.Check(); err != nil {
			return err
		}
		if d.Kind.IsTemporary() || d.IsComposite() {
			return fmt.Errorf("%q is not one queue or topic, or a pattern of them", d)
		}
	}
	return nil
}
