// Package membership says who is in a cluster, and who votes.
package membership

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/link"
)

// Max is the most members that a cluster can have.
const Max = 15

// Errors that package cluster passes on under the same names.
var (
	ErrNotLeader     = errors.New("this node is not the leader")
	ErrUnknownMember = errors.New("no such member")
	ErrRemoved       = errors.New("this node was removed from its cluster")
)

// separator comes between a node's name and the suffix that makes its id.
const separator = "#"

// NameOf returns the name in an id.
func NameOf(id string) string {
	name, _, _ := strings.Cut(id, separator)
	return name
}

// NewID returns an id for a node of that name, which no other data directory has.
func NewID(name string) string { return name + separator + RandomID() }

// RandomID returns an id for a new cluster.
func RandomID() string { return strings.ToLower(rand.Text()[:12]) }

// Member is a node in a configuration.
type Member struct {
	link.Peer
	Voter bool `json:"voter"`
	// Site is 0 or 1, for as long as the node is a member. See Members.Switches for the other.
	Site     int `json:"site,omitempty"`
	Switches int `json:"switches,omitempty"`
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

// FromRaft converts a configuration of Raft's.
func FromRaft(c raft.Configuration) Members {
	members := make(Members, len(c.Servers))
	for i, server := range c.Servers {
		members[i] = FromServer(server)
	}
	return members
}

// A place follows a member's address in Raft's configuration, which has no other room. Only clusters with standbys have it.
const sitePrefix, switchesPrefix = "site=", " switches="

// FromServer undoes Member.Server.
func FromServer(server raft.Server) Member {
	peer, place, placed := strings.Cut(string(server.Address), " ")
	m := Member{Peer: link.ParsePeer(peer), Voter: server.Suffrage == raft.Voter}
	if placed {
		site, switches, _ := strings.Cut(strings.TrimPrefix(place, sitePrefix), switchesPrefix)
		m.Site, _ = strconv.Atoi(site)
		m.Switches, _ = strconv.Atoi(switches)
	}
	return m
}

// Server returns the member as Raft's configuration holds it.
func (m Member) Server() raft.Server {
	server := raft.Server{Suffrage: raft.Nonvoter, ID: raft.ServerID(m.ID), Address: raft.ServerAddress(m.String())}
	if m.Site != 0 || m.Switches != 0 {
		server.Address += raft.ServerAddress(fmt.Sprint(" ", sitePrefix, m.Site, switchesPrefix, m.Switches))
	}
	if m.Voter {
		server.Suffrage = raft.Voter
	}
	return server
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

// Voting returns the members that vote, with all that is known of them.
func (ms Members) Voting() Members {
	return slices.DeleteFunc(slices.Clone(ms), func(m Member) bool { return !m.Voter })
}

// Majority returns how many of so many voters make one.
func Majority(voters int) int { return voters/2 + 1 }
