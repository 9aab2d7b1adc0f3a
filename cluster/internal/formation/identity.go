// Package formation takes a node from its data directory to membership: it finds the others, and joins or founds a cluster.
package formation

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/ferrymq/ferry/cluster/internal/datadir"
	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/meters"
	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/cluster/internal/stable"
	"github.com/ferrymq/ferry/fsm"
)

const defaultName = "n1"

// Options is what a node knows before it is a member.
type Options struct {
	Name   string // empty for the stored one
	Join   []string
	Expect int
	// ExpectJoin means that Expect is just the length of Join.
	ExpectJoin bool

	Dir     *datadir.Dir
	Journal journal.Options
	Reserve int64 // of free space

	Logger  *slog.Logger
	Meters  *meters.Meters
	Waiting *roster.Complaint
}

// Entrant is a node on its way into a cluster.
type Entrant struct {
	options   Options
	id        string
	state     *fsm.State
	damage    error
	kept      stable.Record // as it was found
	applicant atomic.Pointer[roster.Applicant]
}

// Load opens the data directory. Damage is no error as long as the node can hope to heal.
// The profile is what the node says of itself, apart from its id.
func Load(options Options, profile roster.Profile) (*Entrant, error) {
	dir := options.Dir
	record, err := dir.ReadRecord()
	stored := membership.NameOf(record.ID)
	name := cmp.Or(options.Name, stored, defaultName)
	switch {
	case err != nil && !datadir.IsDamage(err):
		return nil, err
	case record.Removed:
		return nil, Removed(dir)
	case record.ClusterID != "" && name != stored:
		return nil, fmt.Errorf("%s belongs to node %s, not %s: use that --id, or another directory", dir.Path, stored, name)
	case name != stored:
		record.ID = membership.NewID(name)
	}
	e := &Entrant{options: options, kept: record}
	if err == nil {
		e.state, err = dir.Open(record, options.Journal)
	}
	if err != nil && len(record.Successor) > 0 {
		return nil, fmt.Errorf("%w; this node is superseded, so it does not heal: run 'ferry make-standby'", err)
	}
	if err != nil {
		if err := e.faceDamage(err); err != nil {
			return nil, err
		}
		// Whatever it promised under its old id may be forgotten, so it returns as a newcomer.
		e.damage, record.ID, record.Seed = err, membership.NewID(name), false
	}
	e.id = record.ID
	profile.ID, profile.Seed, profile.Damaged = record.ID, record.Seed, e.damage != nil
	profile.Standby = profile.Standby || record.Standby
	e.applicant.Store(&roster.Applicant{
		Profile: profile, Join: options.Join, Expect: options.Expect, ExpectJoin: options.ExpectJoin,
		Former: record.ClusterID, FormerGeneration: record.Lineage.Generation(),
	})
	return e, nil
}

// faceDamage returns nil if the node can hope to heal.
func (e *Entrant) faceDamage(err error) error {
	if !datadir.IsDamage(err) {
		return err
	}
	if len(e.options.Join) == 0 {
		return fmt.Errorf("%w; without --join there is no node to heal from: %s", err, datadir.LastResort)
	}
	e.options.Meters.Repairs.Add(1)
	e.options.Logger.Error("the data directory is damaged; this node neither votes nor leads until it has healed from the others", "damage", err)
	return nil
}

// Removed returns the error with which a node stops that was taken out of its cluster.
func Removed(dir *datadir.Dir) error {
	return fmt.Errorf("%w; to add it again, empty %s", membership.ErrRemoved, dir.Path)
}

// ID returns the node's id.
func (e *Entrant) ID() string { return e.id }

// Contacts returns the addresses at which the node looks for others.
func (e *Entrant) Contacts() []string { return slices.Concat(e.options.Join, e.kept.Contacts) }

// Profile returns what the node says of itself until it is a member.
func (e *Entrant) Profile() roster.Profile { return e.applicant.Load().Profile }

// IsMember reports whether the directory belongs to a cluster already, so that Enter is not needed.
func (e *Entrant) IsMember() bool {
	return e.damage == nil && e.options.Dir.Stable.Record().ClusterID != ""
}

// TakeState returns the state in the snapshot once, and forgets it, so that a later snapshot can free it.
func (e *Entrant) TakeState() (state *fsm.State) {
	state, e.state = e.state, nil
	return state
}
