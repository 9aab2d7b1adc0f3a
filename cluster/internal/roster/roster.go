package roster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/wake"
)

const (
	eagerInterval = 50 * time.Millisecond
	calmInterval  = 500 * time.Millisecond
	eagerSpell    = 3 * time.Second
	patience      = 2 * time.Second
)

// Roster calls a set of addresses again and again.
type Roster struct {
	endpoint *link.Endpoint
	self     func() Profile
	changed  wake.Signal
	running  sync.WaitGroup

	mu         sync.Mutex
	watches    map[string]*watch
	eagerUntil time.Time
	raised     time.Time
}

type watch struct {
	Sighting
	stop  context.CancelFunc
	hurry wake.Signal
}

// New returns an empty roster, and makes the endpoint answer with the profile that self returns.
func New(endpoint *link.Endpoint, self func() Profile) *Roster {
	endpoint.Handle(link.Profile, link.Answer(func(struct{}) Profile { return self() }))
	return &Roster{endpoint: endpoint, self: self, changed: wake.New(), watches: map[string]*watch{}}
}

// Watch sets the addresses to call. New ones are called until ctx ends.
func (r *Roster) Watch(ctx context.Context, addresses []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for address, w := range r.watches {
		if !slices.Contains(addresses, address) {
			w.stop()
			delete(r.watches, address)
		}
	}
	for _, address := range addresses {
		if r.watches[address] == nil {
			ctx, stop := context.WithCancel(ctx)
			w := &watch{Sighting: Sighting{At: address}, stop: stop, hurry: wake.New()}
			r.watches[address] = w
			r.running.Go(func() { r.follow(ctx, address, w.hurry) })
		}
	}
}

// Hurry makes the calls frequent for a few seconds, because something is changing.
func (r *Roster) Hurry() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.eagerUntil = time.Now().Add(eagerSpell)
	for _, w := range r.watches {
		w.hurry.Raise()
	}
}

// AwaitNews waits until a call has ended, the signal is raised or a second has passed. It returns false once ctx has ended.
func (r *Roster) AwaitNews(ctx context.Context, also wake.Signal) bool {
	select {
	case <-r.changed:
	case <-also:
	case <-time.After(time.Second):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Self returns what this node says about itself.
func (r *Roster) Self() Profile { return r.self() }

// Wait waits until the calls have stopped.
func (r *Roster) Wait() { r.running.Wait() }

// View returns the latest sightings.
func (r *Roster) View() View {
	r.mu.Lock()
	defer r.mu.Unlock()
	view := make(View, 0, len(r.watches))
	for _, w := range r.watches {
		view = append(view, w.Sighting)
	}
	slices.SortFunc(view, func(a, b Sighting) int { return cmp.Compare(a.At, b.At) })
	return r.withinGeneration(view)
}

// withinGeneration makes the nodes of the cluster's other generations count as unreachable.
func (r *Roster) withinGeneration(view View) View {
	cluster, generation := r.endpoint.Membership()
	for i := range view {
		if s := &view[i]; s.Reachable && cluster != "" && s.Profile.ClusterID == cluster && s.Profile.Lineage.Generation() != generation {
			s.Reachable, s.Err = false, link.ErrOtherGeneration
		}
	}
	return view
}

// Locate returns the address at which a node answers, if that is not the one given.
func (r *Roster) Locate(peer link.Peer) link.Peer {
	if s := r.View().Of(peer.ID); s.Reachable {
		peer.Address = s.At
	}
	return peer
}

// Refresh calls the addresses that matter now, and returns what it hears before ctx ends.
func (r *Roster) Refresh(ctx context.Context, matters func(Sighting) bool) View {
	var calling sync.WaitGroup
	view := r.View()
	for i, s := range view {
		if !matters(s) {
			continue
		}
		calling.Go(func() {
			profile, err := r.Ask(ctx, s.At)
			fresh := &view[i]
			if fresh.Reachable, fresh.Err = err == nil, err; fresh.Reachable {
				fresh.Profile = profile
			}
		})
	}
	calling.Wait()
	return r.withinGeneration(view)
}

// Ask calls one address, which need not be watched.
func (r *Roster) Ask(ctx context.Context, address string) (profile Profile, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = r.endpoint.Call(ctx, link.Peer{Address: address}, link.Profile, struct{}{}, &profile)
	return profile, err
}

func (r *Roster) follow(ctx context.Context, address string, hurry wake.Signal) {
	for ctx.Err() == nil {
		conn, err := r.endpoint.DialWithin(ctx, patience, link.Peer{Address: address}, link.Profile)
		if err == nil {
			if r.converse(ctx, conn, address, hurry) {
				continue // The node may only have restarted.
			}
		} else {
			r.record(address, Profile{}, true, err)
		}
		r.pause(ctx, hurry)
	}
}

// converse calls until the connection fails, and reports whether it ever worked.
func (r *Roster) converse(ctx context.Context, conn *link.Conn, address string, hurry wake.Signal) (worked bool) {
	defer conn.Drop()
	conn.SetPatience(patience)
	var profile Profile
	var heard []byte
	for ctx.Err() == nil {
		reply, err := conn.CallRaw(struct{}{})
		news := err != nil || !bytes.Equal(reply, heard) // Most answers repeat the one before.
		if news && err == nil {
			profile, heard = Profile{}, reply
			err = json.Unmarshal(reply, &profile)
		}
		if r.record(address, profile, news, err); err != nil {
			break
		}
		worked = true
		r.pause(ctx, hurry)
	}
	return worked
}

func (r *Roster) pause(ctx context.Context, hurry wake.Signal) {
	interval := calmInterval
	r.mu.Lock()
	if time.Now().Before(r.eagerUntil) {
		interval = eagerInterval
	}
	r.mu.Unlock()
	hurry.Await(ctx, interval)
}

func (r *Roster) record(address string, profile Profile, news bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if w := r.watches[address]; w != nil {
		if w.Reachable, w.Err = err == nil, err; w.Reachable {
			w.Profile = profile
		}
		if news || time.Since(r.raised) >= eagerInterval { // One review is enough for a round of calls that all say the same.
			r.raised = time.Now()
			r.changed.Raise()
		}
	}
}
