package site

import (
	"fmt"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/datadir"
	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/raftx"
	"github.com/ferrymq/ferry/cluster/internal/stable"
	"github.com/ferrymq/ferry/fsm"
)

// Advice tells the operator of a superseded node what has happened, and what to do.
func Advice(successor membership.Lineage) string {
	fork := successor.Latest()
	return fmt.Sprintf("the standby site (%s) was promoted by force at %s, so this node serves no more and keeps its files: "+
		"stop it, save what only it holds with 'ferry salvage', and then run 'ferry make-standby'",
		fork.Members.Names(), time.UnixMilli(fork.Generation).UTC().Format(time.RFC3339))
}

func supersededRecord(dir *datadir.Dir) (stable.Record, error) {
	record, err := dir.ReadRecord()
	if err == nil && len(record.Successor) == 0 {
		err = fmt.Errorf("%s is not of a node that a forced promotion has left behind: "+
			"start the node where it can reach the promoted site, wait until its status says superseded, and stop it again", dir.Path)
	}
	return record, err
}

// Stranded is a message that the generation which took over does not have.
type Stranded struct {
	Queue *fsm.Queue
	Ref   fsm.Ref
	// Parts are the payloads of its blobs.
	Parts [][]byte
}

// Export visits each message that waits on a superseded node and was stored after the fork. The directory must not be open.
func Export(dir *datadir.Dir, visit func(Stranded) error) error {
	record, err := supersededRecord(dir)
	if err != nil {
		return err
	}
	if _, err := dir.Open(record, journal.Options{}); err != nil {
		return err
	}
	state, _, err := replay(dir)
	if err != nil {
		return err
	}
	fork := record.Lineage.Parting(record.Successor)
	shared := fork.End.Index
	if term, known := raftx.TermAt(dir.Journal, shared); known && term != fork.End.Term {
		shared = fork.Committed // The standby's last entries came from a leader that was deposed.
	}
	for _, queue := range state.Queues() {
		for ref := range queue.From(0) {
			// A transaction's messages get their ids when it commits, long after their bodies are stored.
			if ref.ID.Step() <= fork.LastMessage.Step() && ref.Blob.At.Index() <= shared {
				continue
			}
			parts, err := read(dir.Journal, append([]fsm.Blob{ref.Blob}, state.Parts(&ref)...))
			if err != nil {
				return err
			}
			if err := visit(Stranded{queue, ref, parts}); err != nil {
				return err
			}
		}
	}
	return nil
}

func read(log *journal.Journal, blobs []fsm.Blob) (payloads [][]byte, err error) {
	for _, blob := range blobs {
		stored, err := log.Read(blob)
		if err != nil {
			return nil, fmt.Errorf("a message of entry %d cannot be read, so export from another node: %w", blob.At.Index(), err)
		}
		payloads = append(payloads, fsm.Payload(stored))
	}
	return payloads, nil
}

// MakeStandby moves a superseded node's files to a folder, whose path it returns.
// At its next start the node joins the generation that took over, as a standby.
func MakeStandby(dir *datadir.Dir) (folder string, err error) {
	record, err := supersededRecord(dir)
	if err != nil {
		return "", err
	}
	fresh := stable.Record{ID: membership.NewID(membership.NameOf(record.ID)), Standby: true}
	fork := record.Successor.Latest()
	for _, m := range fork.Members {
		fresh.Contacts = append(fresh.Contacts, m.Address)
	}
	return dir.StartOver(fmt.Sprint("superseded-", time.UnixMilli(fork.Generation).UTC().Format("20060102-150405")), record, fresh)
}
