// Package warm keeps followers ready for the leader's clients. It copies, in memory only, what makes
// a return cheap: the keys of TLS session tickets, and proofs of the passwords that have been checked.
package warm

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/transport/internal/handshake"
)

const (
	purpose  = "logins"
	interval = 100 * time.Millisecond
	// retryPause keeps a follower from pestering a leader of a release that shares nothing.
	retryPause = time.Second
	// A silent stream is written to now and then, so that the leader learns of a follower that has gone.
	keepAlive = 5 * time.Second
)

type news struct {
	TicketKeys []handshake.TicketKey `json:"ticketKeys,omitempty"`
	Proofs     []access.Proof        `json:"proofs,omitempty"`
}

// Keeper does this for one node, as leader and as follower.
type Keeper struct {
	Node    *cluster.Node
	Users   *access.Control
	Tickets *handshake.Tickets // nil without TLS
	Logger  *slog.Logger
}

// Start works in the background until ctx ends.
func (k Keeper) Start(ctx context.Context) {
	k.Node.HandleStreams(purpose, k.tell)
	go func() {
		for wait(ctx.Done(), interval) {
			if leader, isSelf := k.Node.Leader(); leader != "" && !isSelf && (k.Tickets != nil || !k.Users.Open()) {
				k.follow(ctx, leader)
			}
		}
	}()
}

func (k Keeper) tell(follower cluster.Stream) {
	var position uint64
	var newestKey handshake.TicketKey
	var told time.Time
	for out := json.NewEncoder(follower); ; {
		var n news
		n.Proofs, position = k.Users.Proofs(position)
		if k.Tickets != nil {
			if keys := k.Tickets.Keys(); keys[0].Secret != newestKey.Secret {
				n.TicketKeys, newestKey = keys, keys[0]
			}
		}
		if n.Proofs != nil || n.TicketKeys != nil || time.Since(told) > keepAlive {
			told = time.Now()
			if follower.SetWriteDeadline(told.Add(keepAlive)) != nil || out.Encode(n) != nil {
				return
			}
		}
		if !wait(k.Node.Done(), interval) {
			return
		}
	}
}

// follow listens until the leader changes, or this node's users do: it may then have use for proofs that it had to ignore.
func (k Keeper) follow(ctx context.Context, leader string) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	generation := k.Users.Generation()
	go func() {
		defer cancel()
		for wait(ctx.Done(), interval) {
			if now, _ := k.Node.Leader(); now != leader || k.Users.Generation() != generation {
				return
			}
		}
	}()
	defer wait(ctx.Done(), retryPause)
	stream, err := k.Node.DialStream(ctx, leader, purpose)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = stream.Close() })
	for in := json.NewDecoder(stream); ; {
		var n news
		if in.Decode(&n) != nil {
			return
		}
		if k.Tickets != nil && n.TicketKeys != nil {
			k.Tickets.Adopt(n.TicketKeys)
			k.Logger.Debug("took the leader's TLS ticket keys", "leader", leader)
		}
		for _, proof := range n.Proofs {
			k.Users.Learn(proof)
			k.Logger.Debug("learnt of a login from the leader", "user", proof.User)
		}
	}
}

func wait(done <-chan struct{}, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-done:
		return false
	}
}
