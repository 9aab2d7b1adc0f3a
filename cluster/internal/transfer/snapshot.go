package transfer

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/chunks"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/snapshots"
)

const progressInterval = time.Second

// Offer comes before a snapshot's state.
type Offer struct {
	Term     uint64         `json:"term"` // the leader's
	Snapshot snapshots.Meta `json:"snapshot"`
}

// Outcome is a follower's answer to an Offer.
type Outcome struct {
	Term      uint64 `json:"term"`
	Installed bool   `json:"installed"`
}

// report is sent after each second in which the follower got on, and once more at the end.
type report struct {
	Outcome *Outcome `json:"outcome,omitempty"`
	Failure string   `json:"failure,omitempty"`
}

// SendSnapshot sends a snapshot, and waits while the follower fetches its blobs and installs it.
// It gives up when the follower falls silent or wanted turns false, but sets no limit on the whole.
func SendSnapshot(conn *link.Conn, offer Offer, state io.Reader, wanted func() bool) (Outcome, error) {
	conn.SetPatience(patience)
	if err := conn.Send(offer); err != nil {
		return Outcome{}, err
	}
	stream := chunks.NewWriter(conn)
	if _, err := io.Copy(stream, state); err != nil {
		return Outcome{}, err
	}
	if err := stream.Close(); err != nil {
		return Outcome{}, err
	}
	for wanted() {
		var r report
		switch err := conn.Receive(&r); {
		case err != nil:
			return Outcome{}, err
		case r.Failure != "":
			return Outcome{}, errors.New(r.Failure)
		case r.Outcome != nil:
			return *r.Outcome, nil
		}
	}
	return Outcome{}, errors.New("the transfer is no longer wanted")
}

// Installer makes a received snapshot the node's own. Its context ends when the leader goes away,
// as it does once progress has not been called for ten seconds.
type Installer func(ctx context.Context, leaderID string, offer Offer, draft *snapshots.Draft, progress func()) (Outcome, error)

// ReceiveOffer begins the other end of SendSnapshot.
func ReceiveOffer(conn *link.Conn) (offer Offer, err error) {
	conn.SetPatience(patience)
	err = conn.Receive(&offer)
	return offer, err
}

// ReceiveSnapshot follows ReceiveOffer.
func ReceiveSnapshot(ctx context.Context, conn *link.Conn, offer Offer, store *snapshots.Store, install Installer) error {
	draft, err := store.Begin(offer.Snapshot)
	if err != nil {
		return err
	}
	defer draft.Discard()
	if _, err := io.Copy(draft, chunks.NewReader(conn)); err != nil {
		return err
	}
	if err := draft.Seal(); err != nil {
		return err
	}
	var advanced atomic.Bool
	ctx, stop := reportProgress(ctx, conn, &advanced)
	outcome, err := install(ctx, conn.PeerID(), offer, draft, func() { advanced.Store(true) })
	if stop(); err != nil {
		_ = conn.Send(report{Failure: err.Error()})
		return err
	}
	return conn.Send(report{Outcome: &outcome})
}

func reportProgress(ctx context.Context, conn *link.Conn, advanced *atomic.Bool) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		defer cancel()
		for {
			select {
			case <-time.After(progressInterval):
				if advanced.Swap(false) && conn.Send(report{}) != nil {
					return
				}
			case <-conn.Closed():
				return
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, func() {
		cancel()
		<-stopped
	}
}
