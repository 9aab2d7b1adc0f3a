//go:build external

// Package jms runs ActiveMQ's unmodified Java client against real nodes.
package jms

import (
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/peers"
)

const quickRetries = "?maxReconnectDelay=100"

func TestSuite(t *testing.T) {
	address := harness.Start(t, harness.Options{Nodes: 3}).Leader().Address
	t.Log(peers.Start(t, "./run", address, address).Finish())
}

func TestFailoverDrill(t *testing.T) {
	cluster := harness.Start(t, harness.Options{Nodes: 3})
	drill := peers.Start(t, "./failover", cluster.FailoverURL()+quickRetries, "6")
	drill.Await("running")
	for range 3 {
		cluster.KillLeader().Start()
		cluster.AwaitReady()
	}
	output := drill.Finish()
	if !strings.Contains(output, " lost=0 duplicated=0 ") {
		t.Error("the drill does not report that nothing was lost or duplicated")
	}
	t.Log(output)
}

func TestTakeover(t *testing.T) {
	cluster := harness.Start(t, harness.Options{Nodes: 3, Args: []string{"--update-cluster-clients"}})
	classPath := peers.ClassPath(t, "spring3-core", "spring3-beans", "spring3-context", "spring3-transaction", "spring3-jms", "commons-logging")
	program := peers.Java(t, classPath, "takeover/Takeover.java", cluster.FailoverURL()+quickRetries, "tcp://"+cluster.Leader().Address)
	program.Await("ready")
	cluster.KillLeader()
	program.Proceed()
	t.Log(program.Finish())
}
