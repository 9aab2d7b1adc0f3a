// Package roster keeps track of what the other nodes say about themselves,
// and draws the conclusions that need no leader: whom to join, when to found a cluster, whose log is best.
package roster

import (
	"slices"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/rpc"
)

// Separator comes between a node's name and the suffix that makes its id.
const Separator = "#"

// NameOf returns the name in an id.
func NameOf(id string) string {
	name, _, _ := strings.Cut(id, Separator)
	return name
}

// Profile is what a node says about itself.
type Profile struct {
	link.Peer
	ClientURLs   []string `json:"clientUrls,omitempty"`
	AdminAddress string   `json:"adminAddress,omitempty"`
	Version      string   `json:"version,omitempty"`
	Rules        uint64   `json:"rules"`              // the newest apply rules that it has
	Solitary     bool     `json:"solitary,omitempty"` // it runs without --join
	Role         string   `json:"role"`

	// Before it is a member, a node is empty unless it is one of these.
	Seed     bool     `json:"seed,omitempty"`
	Damaged  bool     `json:"damaged,omitempty"`
	Proposal []string `json:"proposal,omitempty"` // the ids with which it would found a cluster

	ClusterID string            `json:"cluster,omitempty"`
	Log       rpc.Position      `json:"log"`
	Voters    []link.Peer       `json:"voters,omitempty"` // in its latest configuration
	Settled   Configuration     `json:"settled"`          // the latest one that it knows to be final
	Quota     int               `json:"quota,omitempty"`
	Leading   bool              `json:"leading,omitempty"`
	Led       uint64            `json:"led,omitempty"`     // the last term that this process served
	Current   bool              `json:"current,omitempty"` // it keeps up with a leader
	Ready     bool              `json:"ready,omitempty"`
	Full      bool              `json:"full,omitempty"`
	Lags      map[string]uint64 `json:"lags,omitempty"` // by id, from a leader
}

// Member is a node in a configuration.
type Member struct {
	link.Peer
	Voter bool `json:"voter"`
}

// Name returns the member's name.
func (m Member) Name() string { return NameOf(m.ID) }

// Members is a cluster's membership.
type Members []Member

// Configuration is the membership that a log entry set.
type Configuration struct {
	Index   uint64  `json:"index"`
	Members Members `json:"members,omitempty"`
}

// MembersOf converts a configuration of Raft's.
func MembersOf(c raft.Configuration) Members {
	members := make(Members, len(c.Servers))
	for i, server := range c.Servers {
		members[i] = Member{link.ParsePeer(string(server.Address)), server.Suffrage == raft.Voter}
	}
	return members
}

func (ms Members) find(matches func(Member) bool) (Member, bool) {
	if i := slices.IndexFunc(ms, matches); i >= 0 {
		return ms[i], true
	}
	return Member{}, false
}

// ByID finds a member.
func (ms Members) ByID(id string) (Member, bool) {
	return ms.find(func(m Member) bool { return m.ID == id })
}

// ByName finds a member.
func (ms Members) ByName(name string) (Member, bool) {
	return ms.find(func(m Member) bool { return m.Name() == name })
}

// Has reports whether the node id is a member.
func (ms Members) Has(id string) bool {
	_, found := ms.ByID(id)
	return found
}

// Votes reports whether the node id is a voter.
func (ms Members) Votes(id string) bool {
	m, _ := ms.ByID(id)
	return m.Voter
}

// Voters returns the members that vote.
func (ms Members) Voters() []link.Peer {
	var voters []link.Peer
	for _, m := range ms {
		if m.Voter {
			voters = append(voters, m.Peer)
		}
	}
	return voters
}

// Majority returns how many of so many voters make one.
func Majority(voters int) int { return voters/2 + 1 }
