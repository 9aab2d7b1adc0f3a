// Package roster keeps track of what the other nodes say about themselves,
// and draws the conclusions that need no leader: whom to join, when to found a cluster, whose log is best.
package roster

import (
	"time"

	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/membership"
)

// Profile is what a node says about itself.
type Profile struct {
	link.Peer
	ClientURLs   []string `json:"clientUrls,omitempty"`
	AdminAddress string   `json:"adminAddress,omitempty"`
	Version      string   `json:"version,omitempty"`
	Rules        uint64   `json:"rules"`              // the newest apply rules that it has
	Solitary     bool     `json:"solitary,omitempty"` // it runs without --join
	MemoryBudget int64    `json:"memoryBudget,omitempty"`
	Role         string   `json:"role"`

	// Before it is a member, a node is empty unless it is one of these.
	Seed     bool     `json:"seed,omitempty"`
	Damaged  bool     `json:"damaged,omitempty"`
	Standby  bool     `json:"standby,omitempty"`  // it asks to join as one
	Proposal []string `json:"proposal,omitempty"` // the ids with which it would found a cluster

	ClusterID string                   `json:"cluster,omitempty"`
	Log       journal.Position         `json:"log"`
	Voters    []link.Peer              `json:"voters,omitempty"` // in its latest configuration
	Settled   membership.Configuration `json:"settled"`          // the latest one that it knows to be final
	Lineage   membership.Lineage       `json:"lineage,omitempty"`
	Delays    map[string]Delay         `json:"delays,omitempty"` // of the standbys, by id, from a leader
	Applied   uint64                   `json:"applied,omitempty"`
	History   string                   `json:"history,omitempty"` // why it may lack some
	Held      map[string]uint64        `json:"held,omitempty"`    // by id, an entry that each member is known to have held
	Quota     int                      `json:"quota,omitempty"`
	Leading   bool                     `json:"leading,omitempty"`
	Led       uint64                   `json:"led,omitempty"`     // the last term that this process served
	Current   bool                     `json:"current,omitempty"` // it keeps up with a leader
	Ready     bool                     `json:"ready,omitempty"`
	Full      bool                     `json:"full,omitempty"`
	Lags      map[string]uint64        `json:"lags,omitempty"` // by id, from a leader
}

// Delay is how far a standby is behind its leader.
type Delay struct {
	Age      time.Duration `json:"age"` // of the oldest entry that it lacks
	Messages uint64        `json:"messages"`
}
