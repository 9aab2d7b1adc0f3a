package transport

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// setOption applies one of ActiveMQ's connector options, whose prefixes vary by version and transport.
func (c *connector) setOption(name, value string) (err error) {
	short := name
	for _, prefix := range []string{"transport.", "wireFormat.", "default.", "stomp.", "mqtt.", "amqp."} {
		short = strings.TrimPrefix(short, prefix)
	}
	o := &c.options
	switch short {
	case "maximumConnections":
		c.maxConnections, err = parsePositive(value)
	case "maxFrameSize":
		o.MaxFrameSize, err = parsePositive(value)
	case "maxHeaderSize":
		o.MaxHeaderSize, err = parsePositive(value)
	case "connectAttemptTimeout", "protocolDetectionTimeOut", "maxInactivityDurationInitalDelay":
		if o.HandshakeTimeout, err = parseMillis(value); err == nil && o.HandshakeTimeout == 0 {
			err = errors.New("want more than 0 milliseconds")
		}
	case "maxInactivityDuration", "idleTimeout":
		o.MaxInactivity, err = parseMillis(value)
	case "defaultKeepAlive":
		o.DefaultKeepAlive, err = parseMillis(value)
	case "defaultHeartBeat":
		o.DefaultHeartBeat, err = parseMillisPair(value)
	case "hbGracePeriodMultiplier":
		if o.HeartBeatGrace, err = strconv.ParseFloat(value, 64); err != nil || !(o.HeartBeatGrace >= 1 && o.HeartBeatGrace <= 1000) {
			err = errors.New("want a number from 1 to 1000")
		}
	case "updateClusterClients":
		o.UpdateClusterClients, err = parseBool(value)
	case "needClientAuth":
		err = c.raiseClientAuth(tls.RequireAndVerifyClientCert, value)
	case "wantClientAuth":
		err = c.raiseClientAuth(tls.VerifyClientCertIfGiven, value)
	case "proxyProtocol":
		var takes bool
		takes, err = parseBool(value)
		c.ignoresProxies = !takes
	case "auto.protocols":
		err = c.setProtocols(value)
	default:
		c.unknownOptions = append(c.unknownOptions, name)
	}
	return err
}

func (c *connector) raiseClientAuth(to tls.ClientAuthType, value string) error {
	on, err := parseBool(value)
	if on && c.tls != always {
		return errors.New("client certificates need an ssl or wss listener")
	}
	if on {
		c.clientAuth = max(c.clientAuth, to)
	}
	return err
}

func (c *connector) setProtocols(list string) error {
	c.protocols = nil
	for name := range strings.SplitSeq(list, ",") {
		switch name = strings.TrimSpace(name); name {
		case "default":
			c.protocols = append(c.protocols, "openwire")
		case "openwire", "stomp", "mqtt", "amqp":
			c.protocols = append(c.protocols, name)
		default:
			return fmt.Errorf("unknown protocol %q: want default, openwire, stomp, mqtt or amqp", name)
		}
	}
	return nil
}

func parseBool(value string) (bool, error) {
	on, err := strconv.ParseBool(value)
	if err != nil {
		return false, errors.New("want true or false")
	}
	return on, nil
}

// parsePositive reads a count or a size. Java's Long.MAX_VALUE, for no limit, is the most ferry handles.
func parsePositive(value string) (int, error) {
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil || n <= 0 {
		return 0, errors.New("want a whole number above 0")
	}
	return int(min(n, math.MaxInt32)), nil
}

func parseMillis(value string) (time.Duration, error) {
	n, err := strconv.ParseUint(strings.TrimSpace(value), 10, 32)
	if err != nil {
		return 0, errors.New("want a number of milliseconds")
	}
	return time.Duration(n) * time.Millisecond, nil
}

func parseMillisPair(value string) ([2]time.Duration, error) {
	first, second, _ := strings.Cut(value, ",")
	a, errA := parseMillis(first)
	b, errB := parseMillis(second)
	if errA != nil || errB != nil {
		return [2]time.Duration{}, errors.New("want two numbers of milliseconds, such as 5000,0")
	}
	return [2]time.Duration{a, b}, nil
}
