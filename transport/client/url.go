package client

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/ferrymq/ferry/transport/internal/endpoint"
)

// failover is what a URL says.
type failover struct {
	addresses              []endpoint.Address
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
	addresses, query, err := endpoint.Parse(text, options.TLS != nil)
	if err != nil {
		return f, err
	}
	f.addresses = addresses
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
