//go:build linux

package upkeep

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/internal/crowd"
	"github.com/ferrymq/ferry/test/stomptest"
)

var asCrowdOps = []string{"FERRY_USER=ops", "FERRY_PASSWORD=" + crowd.Password}

func TestACrowdOfTLSClientsCausesNoElectionAndResumesOnTheNextLeader(t *testing.T) {
	certificate := crowd.NewCertificate(t)
	c := harness.Start(t, harness.Options{Nodes: 3, Args: append(certificate.Flags, "--log-level=debug")})
	all := &crowd.Crowd{Size: 5000, TLS: certificate.Client, LogIn: crowd.STOMP}
	arrive := func() crowd.Arrival {
		before := metric(t, c.Leader(), "ferry_raft_term")
		arrival := all.Arrive(t, c.Addresses()...)
		if after := metric(t, c.Leader(), "ferry_raft_term"); after != before {
			t.Errorf("the term went from %v to %v, and the clients got in with %+v", before, after, arrival)
		}
		return arrival
	}
	arrive()
	for _, n := range c.Followers() {
		n.AwaitLog("took the leader's TLS ticket keys")
	}
	c.KillLeader()
	// A client that is dropped forgets its session.
	if arrival := arrive(); arrival.Resumed+arrival.Dropped < int64(all.Size) || arrival.Resumed == 0 {
		t.Errorf("of %d sessions: %+v", all.Size, arrival)
	}
}

func TestAFailoverCostsDevicesNoSecondHashAndNoWill(t *testing.T) {
	const devices = 400
	hash := string(must(bcrypt.GenerateFromPassword([]byte(crowd.Password), 7)))
	c := harness.Start(t, harness.Options{Nodes: 3, Config: crowd.Users(devices, hash), Args: []string{"--log-level=debug"}, Env: asCrowdOps})
	all := &crowd.Crowd{Size: devices, LogIn: crowd.Device}
	processorTime := func() float64 {
		leader := c.Leader()
		before := metric(t, leader, "process_cpu_seconds_total")
		all.Arrive(t, c.Addresses()...)
		return metric(t, leader, "process_cpu_seconds_total") - before
	}
	hashing := processorTime()
	for _, n := range c.Followers() {
		for i := range devices {
			n.AwaitLog(fmt.Sprintf("user=device%d\n", i))
		}
	}
	c.KillLeader()
	if again := processorTime(); again > hashing/2 {
		t.Errorf("the first logins took %.2f processor seconds, and those after the failover %.2f", hashing, again)
	}
	if wills := counts(t, c, "wills").Messages; wills != 0 {
		t.Errorf("%d wills were published", wills)
	}
}

func TestADeviceThatWaitsToLogInHasNotGone(t *testing.T) {
	t.Parallel()
	// One checker takes 150 ms for each wrong password, so the last device waits for longer than a failover's grace.
	const devices = 90
	c := harness.Start(t, harness.Options{Nodes: 3, Config: crowd.Users(2*devices+1, harness.Hash(crowd.Password)), Env: append([]string{"GOMAXPROCS=2"}, asCrowdOps...)})
	(&crowd.Crowd{Size: devices + 1, LogIn: crowd.Device}).Arrive(t, c.Addresses()...)
	c.KillLeader()
	leader := c.Leader().Address
	(&crowd.Crowd{Size: devices, LogIn: func(i int, conn net.Conn) error {
		time.Sleep(time.Duration(i) * 10 * time.Millisecond)
		guesser, err := net.Dial("tcp", leader)
		if err != nil {
			return err
		}
		defer guesser.Close()
		_, _ = io.WriteString(guesser, stomptest.Encode("CONNECT", "", "accept-version:1.2", fmt.Sprint("login:device", devices+1+i), "passcode:mistyped"))
		time.Sleep(5 * time.Millisecond)
		return crowd.Device(i, conn)
	}}).Arrive(t, leader)
	// Only the device that never came back has gone.
	if wills := c.Ferry("receive", "--count", "1", "wills"); wills != fmt.Sprintln("device"+fmt.Sprint(devices)) || counts(t, c, "wills").Messages != 0 {
		t.Errorf("the first will is %q, and %d follow", wills, counts(t, c, "wills").Messages)
	}
}

func TestIdleClientsCannotUseUpANodesDescriptors(t *testing.T) {
	t.Parallel()
	limited := filepath.Join(t.TempDir(), "limited")
	check(t, os.WriteFile(limited, fmt.Appendf(nil, "ulimit -n 1024\nexec %q \"$@\"\n", harness.Binary(t)), 0o600))
	check(t, os.WriteFile(limited+".sh", fmt.Appendf(nil, "#!/bin/sh\n. %q\n", limited), 0o700))
	c := harness.Start(t, harness.Options{Nodes: 3, Binary: limited + ".sh", Args: []string{"--handshake-timeout=1h"}})
	leader := c.Leader()
	leader.AwaitLog("open_files=1024 clients=512")
	producer := stomptest.Dial(t, leader.Address)
	for range 1100 {
		stomptest.Open(t, leader.Address)
		stomptest.Open(t, leader.AdminAddress)
	}
	leader.AwaitLog("its limit of 1024 open files")
	large := string(make([]byte, 1<<20))
	for range 150 { // enough for the journal to open new files
		producer.Send("/queue/q", large, fmt.Sprint("content-length:", len(large)))
	}
	if log := leader.Log(); !leader.Running() || lacks(log, "too many open files") == nil {
		t.Errorf("the leader ran out of descriptors")
	}
}
