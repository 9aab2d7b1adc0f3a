//go:build linux

package sites

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/transport/admin/api"
	"github.com/ferrymq/ferry/transport/client"
)

// Delay is how long a packet takes from one site to the other.
const Delay = 40 * time.Millisecond

var lastSubnet atomic.Int64

// Sites is the nodes mq1 to mq3 at one site, and dr1 to dr3 at the other.
type Sites struct {
	MQ, DR []*harness.Node
	// SecretFile holds the cluster's secret.
	SecretFile string
	line       line
}

// Start lays both sites out, and starts the first as a cluster. The other's nodes have no --join yet.
func Start(t testing.TB) *Sites {
	t.Helper()
	s := &Sites{line: line{delay: Delay}, SecretFile: filepath.Join(t.TempDir(), "secret")}
	if err := os.WriteFile(s.SecretFile, []byte(rand.Text()), 0o600); err != nil {
		t.Fatal(err)
	}
	subnet := lastSubnet.Add(1)
	var near, far *os.File
	s.MQ, near = s.layOut(t, "mq", subnet, 1)
	s.DR, far = s.layOut(t, "dr", subnet, 2)
	go s.line.carry(near, far)
	go s.line.carry(far, near)
	for _, n := range s.MQ {
		n.Args = append(n.Args, "--join", s.Join())
		n.Start()
	}
	AwaitReady(s.MQ...)
	return s
}

// layOut makes a site at 10.78.subnet.host. The test is host 3.
func (s *Sites) layOut(t testing.TB, name string, subnet int64, host int) (nodes []*harness.Node, tun *os.File) {
	namespace, device := "ferry-"+rand.Text()[:8]+"-"+name, fmt.Sprint(name, subnet)
	address := func(host int) string { return fmt.Sprintf("10.78.%d.%d", subnet, host) }
	ip(t, "netns add %s", namespace)
	t.Cleanup(func() { ip(t, "netns delete %s", namespace) })
	tun = openTUN(t, device+"line")
	ip(t, "link set %sline netns %s name line mtu %d txqueuelen %d up", device, namespace, packetSize, underWay)
	ip(t, "link add %s up type veth peer name office netns %s", device, namespace)
	ip(t, "address add %s peer %s dev %s", address(3), address(host), device)
	ip(t, "-n %s link set lo up", namespace)
	ip(t, "-n %s link set office up", namespace)
	ip(t, "-n %s address add %s peer %s dev office", namespace, address(host), address(3))
	ip(t, "-n %s address add %s peer %s dev line", namespace, address(host), address(3-host))

	wrapper := filepath.Join(t.TempDir(), "ferry")
	script := fmt.Sprintf("#!/bin/sh\nexec ip netns exec %s '%s' \"$@\"\n", namespace, harness.Binary(t))
	if err := os.WriteFile(wrapper, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	for i := 1; i <= 3; i++ {
		n := harness.New(t, harness.Options{Binary: wrapper, Args: []string{"--cluster-secret-file", s.SecretFile, "--allow-anonymous"}}).Nodes[0]
		port := func(base int) string { return fmt.Sprintf("%s:%d", address(host), base+i) }
		n.Name, n.Address, n.ClusterAddress, n.AdminAddress = fmt.Sprint(name, i), port(6160), port(7610), port(8160)
		nodes = append(nodes, n)
	}
	return nodes, tun
}

// Nodes returns those of both sites.
func (s *Sites) Nodes() []*harness.Node { return slices.Concat(s.MQ, s.DR) }

// Join returns the first site's addresses, for --join.
func (s *Sites) Join() string {
	return s.MQ[0].ClusterAddress + "," + s.MQ[1].ClusterAddress + "," + s.MQ[2].ClusterAddress
}

// StartStandbys starts nodes of the second site, and waits until they have caught up.
func (s *Sites) StartStandbys(nodes ...*harness.Node) {
	for _, n := range nodes {
		n.Args = append(n.Args, "--standby", "--join", s.Join())
		n.Start()
	}
	AwaitReady(nodes...)
}

// Cut drops all packets between the sites, or stops doing so.
func (s *Sites) Cut(cut bool) { s.line.cut.Store(cut) }

// AwaitReady waits until each of the nodes has caught up.
func AwaitReady(nodes ...*harness.Node) {
	for _, n := range nodes {
		n.AwaitReady()
	}
}

// Admin returns a client for the first of the nodes that answers.
func Admin(nodes ...*harness.Node) *api.Client {
	var addresses []string
	for _, n := range nodes {
		addresses = append(addresses, n.AdminAddress)
	}
	return api.NewClient(api.Options{Addresses: addresses})
}

// Dial returns a client that fails over among the nodes, and lasts as long as the test.
func Dial(t testing.TB, nodes ...*harness.Node) *client.Client {
	t.Helper()
	var urls []string
	for _, n := range nodes {
		urls = append(urls, "tcp://"+n.Address)
	}
	c, err := client.Dial(t.Context(), "failover:("+strings.Join(urls, ",")+")", client.Options{Timeout: harness.Patience})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close(t.Context()) })
	return c
}
