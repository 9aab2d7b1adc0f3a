package raftx

import (
	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/fsm"
)

// Found writes, from at on, any batches and then the entry with which a cluster of those members begins. Raft must not be running.
// Its own way to found a cluster needs an empty log, and a seed has one already.
func Found(log *journal.Journal, at journal.Position, members membership.Members, batches ...[]byte) error {
	var entries []*raft.Log
	for _, batch := range batches {
		entries = append(entries, &raft.Log{Index: at.Index, Term: at.Term, Type: raft.LogCommand, Data: batch})
		at.Index++
	}
	return log.StoreLogs(append(entries, foundingEntry(at, members)))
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

// EachBatch visits the batches among the entries from first to last.
func EachBatch(log *journal.Journal, first, last uint64, visit func(fsm.Entry) error) error {
	for index := first; index <= last; index++ {
		var entry raft.Log
		err := log.GetLog(index, &entry)
		if err == nil && entry.Type == raft.LogCommand {
			err = visit(fsm.Entry{Index: index, Term: entry.Term, Data: entry.Data})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// NewestBatch returns the last batch in the log, or else the zero entry.
func NewestBatch(log *journal.Journal) fsm.Entry {
	var entry raft.Log
	for index, _ := log.LastIndex(); log.GetLog(index, &entry) == nil; index-- {
		if entry.Type == raft.LogCommand {
			return fsm.Entry{Index: index, Term: entry.Term, Data: entry.Data}
		}
	}
	return fsm.Entry{}
}

// TermAt returns the term of an entry, if the log still holds it.
func TermAt(log *journal.Journal, index uint64) (term uint64, known bool) {
	var entry raft.Log
	err := log.GetLog(index, &entry)
	return entry.Term, err == nil
}
