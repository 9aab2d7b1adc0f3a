package access

import (
	"slices"
	"sync/atomic"

	"github.com/ferrymq/ferry/fsm/message"
)

// Right is something that a user may do to a destination. None implies another.
type Right uint8

// The rights.
const (
	Read    Right = iota // consume, subscribe and browse
	Write                // send
	Admin                // purge, delete, pause and the like
	Monitor              // see figures, and no message
	backup               // of everything, so its patterns are all or none
)

func (r Right) String() string { return [...]string{"read", "write", "admin", "monitor", "backup"}[r] }

// rights holds the patterns granted for each Right.
type rights [backup + 1][]message.Destination

var (
	allQueues = message.Destination{Kind: message.Queue, Name: ">"}
	allTopics = message.Destination{Kind: message.Topic, Name: ">"}
	allRights = &rights{{allQueues, allTopics}, {allQueues, allTopics}, {allQueues, allTopics}, {allQueues, allTopics}}
)

func rightsOf(a Account) *rights {
	granted := &rights{Read: slices.Clone(a.Read), Write: slices.Clone(a.Write), Admin: slices.Clone(a.Admin), Monitor: slices.Clone(a.Monitor)}
	if a.Backup {
		granted[backup] = []message.Destination{allQueues}
	}
	return granted
}

// User is somebody who has logged in. Its methods take no lock and follow reloads.
// A nil User may do everything.
type User struct {
	name   string
	rights atomic.Pointer[rights] // nil once removed
}

// Name returns the account's name, which is empty where there are no accounts.
func (u *User) Name() string {
	if u == nil {
		return ""
	}
	return u.name
}

// Valid reports whether the user still exists. Once false it stays false.
func (u *User) Valid() bool { return u == nil || u.rights.Load() != nil }

// May reports whether the user has the right to d: to all that a pattern can match, and to every
// part of a composite. Temporary destinations are open to every user.
func (u *User) May(right Right, d message.Destination) bool {
	if u == nil {
		return true
	}
	granted := u.rights.Load()
	if granted == nil {
		return false
	}
	if !d.IsComposite() {
		return covered(granted[right], d)
	}
	for _, part := range d.Parts() {
		if !covered(granted[right], part) {
			return false
		}
	}
	return true
}

// MayOperate reports whether the user may act on the cluster as a whole, as in a handover or a
// backup. That takes the admin right to every queue and topic.
func (u *User) MayOperate() bool { return u.May(Admin, allQueues) && u.May(Admin, allTopics) }

// MayBackUp reports whether the user may take a backup.
func (u *User) MayBackUp() bool { return u.MayOperate() || u.May(backup, allQueues) }

// MaySee reports whether the user may know of d and its figures, which any right to it allows.
func (u *User) MaySee(d message.Destination) bool {
	return u.May(Read, d) || u.May(Write, d) || u.May(Admin, d) || u.May(Monitor, d)
}

// MayWatch reports whether the user may see the figures of the whole cluster, such as all its connections.
func (u *User) MayWatch() bool {
	return u.MayOperate() || u.May(Monitor, allQueues) && u.May(Monitor, allTopics)
}

func covered(patterns []message.Destination, d message.Destination) bool {
	if d.Kind.IsTemporary() {
		return true
	}
	for _, pattern := range patterns {
		if pattern.Covers(d) {
			return true
		}
	}
	return false
}
