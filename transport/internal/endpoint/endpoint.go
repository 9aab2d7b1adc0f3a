// Package endpoint reads the URLs by which clients name brokers, in ActiveMQ's failover syntax.
package endpoint

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
)

const defaultPort = "61616"

// Address is where one broker listens.
type Address struct {
	HostPort string
	TLS      bool
}

// Parse returns a URL's addresses in their order, and the options that apply to them all.
// tlsByDefault is for an address that names no transport.
func Parse(text string, tlsByDefault bool) (addresses []Address, options url.Values, err error) {
	if strings.Contains(text, "@") {
		return nil, nil, errors.New("the URL must not hold a user or password: give them separately")
	}
	list, options, err := splitURL(text)
	if err != nil {
		return nil, nil, err
	}
	for item := range strings.SplitSeq(list, ",") {
		a, err := parseAddress(strings.TrimSpace(item), tlsByDefault)
		if err != nil {
			return nil, nil, err
		}
		addresses = append(addresses, a)
	}
	return addresses, options, nil
}

// splitURL separates the list of addresses from the options that apply to them all.
func splitURL(text string) (list string, query url.Values, err error) {
	list, options := strings.TrimSpace(text), ""
	if rest, ok := strings.CutPrefix(list, "failover:"); ok {
		list = strings.TrimPrefix(rest, "//")
	}
	if inner, ok := strings.CutPrefix(list, "("); ok {
		if list, options, ok = strings.Cut(inner, ")"); !ok || options != "" && options[0] != '?' {
			return "", nil, errors.New("the URL is not of the form failover:(tcp://a:61616,tcp://b:61616)?options")
		}
		options = strings.TrimPrefix(options, "?")
	} else if i := strings.LastIndexByte(list, '?'); i > strings.LastIndexByte(list, ',') {
		list, options = list[:i], list[i+1:]
	}
	if query, err = url.ParseQuery(options); err != nil {
		return "", nil, fmt.Errorf("the URL's options: %w", err)
	}
	return list, query, nil
}

// parseAddress ignores an address's own options, which are about Java's sockets and OpenWire.
func parseAddress(text string, tlsByDefault bool) (Address, error) {
	text, _, _ = strings.Cut(text, "?")
	a := Address{HostPort: text, TLS: tlsByDefault}
	if scheme, rest, ok := strings.Cut(text, "://"); ok {
		a = Address{HostPort: strings.TrimSuffix(rest, "/")}
		for word := range strings.SplitSeq(strings.ToLower(scheme), "+") {
			switch word {
			case "tcp", "nio", "stomp", "auto":
			case "ssl", "tls":
				a.TLS = true
			default:
				return a, fmt.Errorf("the address %q has the unknown transport %q: want tcp, nio, stomp or ssl", text, word)
			}
		}
	}
	if !strings.Contains(a.HostPort, ":") || strings.HasSuffix(a.HostPort, "]") {
		a.HostPort += ":" + defaultPort
	}
	host, port, err := net.SplitHostPort(a.HostPort)
	if number, _ := strconv.Atoi(port); err != nil || host == "" || strings.ContainsAny(host, " ()/") || number < 1 || number > 65535 {
		return a, fmt.Errorf("the address %q is not of the form tcp://HOST:PORT", text)
	}
	return a, nil
}
