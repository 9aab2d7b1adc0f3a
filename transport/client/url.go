package client

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const defaultPort = "61616"

type address struct {
	hostPort string
	tls      bool
}

// failover is what a URL says.
type failover struct {
	addresses              []address
	randomize              bool
	initialDelay, maxDelay time.Duration
	backOff                bool
	multiplier             float64
	attempts               int // negative for no limit
	startupAttempts        int
	timeout                time.Duration // zero for none
}

func parseURL(text string, options *Options) (failover, error) {
	f := failover{
		randomize: true, backOff: true, multiplier: 2,
		initialDelay: 10 * time.Millisecond, maxDelay: 100 * time.Millisecond,
		attempts: -1, startupAttempts: -1, timeout: max(options.Timeout, 0),
	}
	if strings.Contains(text, "@") {
		return f, errors.New("the URL must not hold a user or password: give them separately")
	}
	list, query, err := splitURL(text)
	if err != nil {
		return f, err
	}
	for item := range strings.SplitSeq(list, ",") {
		a, err := parseAddress(strings.TrimSpace(item), options.TLS != nil)
		if err != nil {
			return f, err
		}
		f.addresses = append(f.addresses, a)
	}
	for name := range query {
		known, err := f.set(name, query.Get(name))
		if err != nil {
			return f, fmt.Errorf("the URL's option %s is %q: %w", name, query.Get(name), err)
		}
		if !known {
			options.Logger.Warn("ignoring an unknown URL option", "option", name)
		}
	}
	if !query.Has("maxReconnectDelay") {
		f.maxDelay = max(f.maxDelay, f.initialDelay)
	}
	if f.startupAttempts < 0 {
		f.startupAttempts = f.attempts
	}
	if f.randomize {
		rand.Shuffle(len(f.addresses), func(i, j int) { f.addresses[i], f.addresses[j] = f.addresses[j], f.addresses[i] })
	}
	return f, nil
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
func parseAddress(text string, tlsByDefault bool) (address, error) {
	text, _, _ = strings.Cut(text, "?")
	a := address{hostPort: text, tls: tlsByDefault}
	if scheme, rest, ok := strings.Cut(text, "://"); ok {
		a = address{hostPort: strings.TrimSuffix(rest, "/")}
		for word := range strings.SplitSeq(strings.ToLower(scheme), "+") {
			switch word {
			case "tcp", "nio", "stomp", "auto":
			case "ssl", "tls":
				a.tls = true
			default:
				return a, fmt.Errorf("the address %q has the unknown transport %q: want tcp, nio, stomp or ssl", text, word)
			}
		}
	}
	if !strings.Contains(a.hostPort, ":") || strings.HasSuffix(a.hostPort, "]") {
		a.hostPort += ":" + defaultPort
	}
	host, port, err := net.SplitHostPort(a.hostPort)
	if number, _ := strconv.Atoi(port); err != nil || host == "" || strings.ContainsAny(host, " ()/") || number < 1 || number > 65535 {
		return a, fmt.Errorf("the address %q is not of the form tcp://HOST:PORT", text)
	}
	return a, nil
}

func (f *failover) set(name, value string) (known bool, err error) {
	switch name {
	case "randomize":
		f.randomize, err = parseBool(value)
	case "useExponentialBackOff":
		f.backOff, err = parseBool(value)
	case "initialReconnectDelay":
		f.initialDelay, err = parseMillis(value, 0)
	case "maxReconnectDelay":
		f.maxDelay, err = parseMillis(value, 0)
	case "timeout":
		f.timeout, err = parseMillis(value, -1)
	case "maxReconnectAttempts":
		f.attempts, err = parseNumber(value, -1)
	case "startupMaxReconnectAttempts":
		f.startupAttempts, err = parseNumber(value, -1)
	case "backOffMultiplier", "reconnectDelayExponent":
		if f.multiplier, err = strconv.ParseFloat(value, 64); err != nil || !(f.multiplier >= 1 && f.multiplier <= 1000) {
			err = errors.New("want a number from 1 to 1000")
		}
	default:
		return false, nil
	}
	return true, err
}

func parseBool(value string) (bool, error) {
	on, err := strconv.ParseBool(value)
	if err != nil {
		return false, errors.New("want true or false")
	}
	return on, nil
}

func parseNumber(value string, least int) (int, error) {
	n, err := strconv.ParseInt(value, 10, 32)
	if err != nil || int(n) < least {
		return 0, fmt.Errorf("want a whole number from %d up", least)
	}
	return int(n), nil
}

func parseMillis(value string, least int) (time.Duration, error) {
	n, err := parseNumber(value, least)
	return time.Duration(max(n, 0)) * time.Millisecond, err
}

// pause returns how long to wait after a round of addresses, given the previous pause or zero.
func (f *failover) pause(previous time.Duration) time.Duration {
	next := f.initialDelay
	if previous > 0 && f.backOff {
		next = time.Duration(min(float64(previous)*f.multiplier, float64(f.maxDelay)))
	}
	return max(min(next, f.maxDelay), time.Millisecond)
}
