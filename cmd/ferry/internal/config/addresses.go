package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
)

func address(target *string) value {
	return checked(text(target, "HOST:PORT"), func(text string) error {
		if text == "" {
			return nil
		}
		return checkAddress(text)
	})
}

func adminAddress(target *string, useTLS *bool) value {
	return scalar("HOST:PORT", func(_ *reader, text string) error {
		text, *useTLS = strings.CutPrefix(text, "https://")
		*target = strings.TrimSuffix(strings.TrimPrefix(text, "http://"), "/")
		return checkAddress(*target)
	}, func() string {
		if *useTLS {
			return Quote("https://" + *target)
		}
		return Quote(*target)
	})
}

var startsConnector = regexp.MustCompile(`^\s*([a-zA-Z0-9+]+://|[^=&?]*:\d+\s*$)`)

// connectors reads --listen values. A comma may also stand inside a URI's options.
func connectors(target *[]string) value {
	split := func(text string) (parts []string) {
		for part := range strings.SplitSeq(text, ",") {
			if last := len(parts) - 1; last >= 0 && strings.Contains(parts[last], "?") && !startsConnector.MatchString(part) {
				parts[last] += "," + part
			} else {
				parts = append(parts, part)
			}
		}
		return parts
	}
	return splitList(target, "ADDRESS", split, func(text string) error { return checkAddress(connectorAddress(text)) })
}

// connectorAddress returns the HOST:PORT in a --listen value.
func connectorAddress(text string) string {
	if _, rest, isURI := strings.Cut(text, "://"); isURI {
		text = rest
	}
	if end := strings.IndexAny(text, "/?"); end >= 0 {
		return text[:end]
	}
	return text
}

func checkAddress(text string) error {
	if _, err := strconv.ParseUint(text, 10, 16); err == nil {
		return fmt.Errorf(`%s has no host; write "127.0.0.1:%[1]s", or "0.0.0.0:%[1]s" for every interface`, text)
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil || host != "" && checkHost(host) != nil {
		return fmt.Errorf(`%q is not an address; write HOST:PORT, as in "10.0.0.1:7616" or "[::1]:7616"`, text)
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return fmt.Errorf("the port of %q is not a number up to 65535", text)
	}
	return nil
}

func checkPeer(text string) error {
	if err := checkAddress(text); err != nil {
		return err
	}
	if host, port, _ := net.SplitHostPort(text); isWildcard(host) || port == "0" {
		return fmt.Errorf("%q cannot be dialled; give a node's own name and --cluster port", text)
	}
	return nil
}

var (
	hostName  = regexp.MustCompile(`^[a-zA-Z0-9_.-]{0,253}$`)
	nodeName  = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)
	tableName = regexp.MustCompile(`^[a-zA-Z0-9_.$]{0,128}$`)
)

func checkHost(text string) error {
	if _, err := netip.ParseAddr(text); err != nil && !hostName.MatchString(text) {
		return fmt.Errorf("%q is not a host; give a name or an IP address, without a port", text)
	}
	return nil
}

// checkAdvertised also takes HOST:PORT, for a --cluster port that others reach under another number.
func checkAdvertised(text string) error {
	if _, _, err := net.SplitHostPort(text); err == nil {
		return checkPeer(text)
	}
	if text != "" && isWildcard(hostIn(text)) {
		return fmt.Errorf("others cannot dial %s; give this machine's name or address", text)
	}
	return checkHost(hostIn(text))
}

func hostIn(advertised string) string {
	if host, _, err := net.SplitHostPort(advertised); err == nil {
		return host
	}
	return strings.Trim(advertised, "[]")
}

func checkName(text string) error {
	if !nodeName.MatchString(text) {
		return fmt.Errorf("%q is not a node's name; use up to 64 letters, digits, '.', '_' and '-'", text)
	}
	return nil
}

func checkNotEmpty(text string) error {
	if text == "" {
		return errors.New("the value is empty; give one, or leave the setting out")
	}
	return nil
}

func checkTableName(text string) error {
	if !tableName.MatchString(text) {
		return fmt.Errorf("%q is not a table's name; use letters, digits, '_', '$' and '.'", text)
	}
	return nil
}

// checkDatabaseURL never repeats the URL, which may hold a password.
func checkDatabaseURL(text string) error {
	if text == "" {
		return nil
	}
	if u, err := url.Parse(strings.TrimPrefix(text, "jdbc:")); err == nil {
		switch u.Scheme {
		case "postgres", "postgresql", "mysql", "mariadb":
			return nil
		}
	}
	return errors.New("write postgres://USER:PASSWORD@HOST/DATABASE or mysql://USER:PASSWORD@HOST/DATABASE, with special characters percent-encoded")
}

func isWildcard(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "" || err == nil && ip.IsUnspecified()
}

// isLoopback trusts no name but localhost, since what a name resolves to can change.
func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// ClientAddresses returns the HOST:PORT of each --listen value.
func (c *Config) ClientAddresses() []string {
	addresses := make([]string, len(c.Transport.Listen))
	for i, text := range c.Transport.Listen {
		addresses[i] = connectorAddress(text)
	}
	return addresses
}

// AdvertisedAdmin returns the admin address as others can dial it, with https:// if it needs that.
func (c *Config) AdvertisedAdmin() string {
	host, port, _ := net.SplitHostPort(c.Admin)
	address := net.JoinHostPort(c.AdvertisedHost(host), port)
	if c.AdminTLS {
		return "https://" + address
	}
	return address
}

// AdvertisedHost returns the name by which others reach a listener that is bound to host.
func (c *Config) AdvertisedHost(host string) string {
	switch {
	case c.Cluster.Advertise != "" && !isLoopback(net.JoinHostPort(host, "0")):
		return hostIn(c.Cluster.Advertise)
	case !isWildcard(host):
		return host
	}
	name, _ := os.Hostname()
	return cmp.Or(name, "localhost")
}

// AdvertisedClientHost returns the host for clients' URLs, or nothing if each listener has its own.
func (c *Config) AdvertisedClientHost() string {
	for _, address := range c.ClientAddresses() {
		if host, _, _ := net.SplitHostPort(address); isWildcard(host) {
			return c.AdvertisedHost(host)
		}
	}
	return hostIn(c.Cluster.Advertise)
}
