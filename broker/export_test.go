package broker

import (
	"time"

	"github.com/ferrymq/ferry/broker/internal/commit"
)

// NewOn starts a broker on a log that belongs to no cluster.
func NewOn(log commit.Log, config Config) *Broker { return newOn(log, noCluster{}, time.Now, config) }

type noCluster struct{}

func (noCluster) ClusterID() string    { return "test" }
func (noCluster) BrokerID() string     { return "ID:test-1-1-0:1" }
func (noCluster) ClientURLs() []string { return nil }
