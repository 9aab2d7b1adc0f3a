package raftx

import (
	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/membership"
)

// Found writes the entry with which a cluster of those members begins. Raft must not be running.
// Its own way to found a cluster needs an empty log, and a seed has one already.
func Found(log *journal.Journal, at journal.Position, members membership.Members) error {
	return log.StoreLog(foundingEntry(at, members))
}

func foundingEntry(at journal.Position, members membership.Members) *raft.Log {
	var configuration raft.Configuration
	for _, m := range members {
		configuration.Servers = append(configuration.Servers, m.Server())
	}
	return &raft.Log{Index: at.Index, Term: at.Term, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(configuration)}
}

// ConfigurationAt returns the configuration that the log holds at index, or else the zero one.
func ConfigurationAt(log *journal.Journal, index uint64) membership.Configuration {
	var entry raft.Log
	if log.GetLog(index, &entry) != nil || entry.Type != raft.LogConfiguration {
		return membership.Configuration{}
	}
	return membership.Configuration{Index: index, Members: membership.FromRaft(raft.DecodeConfiguration(entry.Data))}
}
