package cluster

import (
	"net"
	"strings"
	"testing"
)

func TestAdvertisedAddress(t *testing.T) {
	loopback, public := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 5}, &net.TCPAddr{IP: net.IPv4zero, Port: 5}
	for _, c := range []struct {
		config Config
		bound  net.Addr
		want   string
	}{
		{Config{Listen: "localhost:0"}, loopback, "localhost:5"},
		{Config{Listen: ":5", Advertise: "mq1", Secret: "s"}, public, "mq1:5"},
		{Config{Listen: ":5", Advertise: "mq1:9", Secret: "s"}, public, "mq1:9"},
		{Config{Listen: ":5", Advertise: "::1", Secret: "s"}, public, "[::1]:5"},
		{Config{Listen: ":5", Advertise: "mq1"}, public, "needs a cluster secret"},
	} {
		got, err := c.config.advertised(c.bound)
		if err == nil && got != c.want || err != nil && !strings.HasSuffix(err.Error(), c.want) {
			t.Errorf("%+v: %q, %v", c.config, got, err)
		}
	}
}
