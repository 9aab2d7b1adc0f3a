package sim

import (
	"slices"
	"strings"
	"sync"

	"github.com/ferrymq/ferry/test/internal/history"
)

// moment is something that a cluster does, at which a fault can be aimed.
type moment string

const (
	anyTime       moment = "any time"
	founding      moment = "founding"
	settling      moment = "the founder's first follower"
	election      moment = "an election"
	membership    moment = "a membership change"
	handover      moment = "a handover"
	snapshotWrite moment = "a snapshot's writing"
	transfer      moment = "a snapshot transfer"
	healing       moment = "healing"
	prepare       moment = "a prepare"
	commit        moment = "a commit"
	recovery      moment = "another's recovery"
	siteSwitch    moment = "a switch of the sites"
	rulesSwitch   moment = "the switch of the rules"
)

var allMoments = []moment{
	anyTime, founding, settling, election, membership, handover, snapshotWrite, transfer, healing, prepare, commit, recovery, siteSwitch, rulesSwitch,
}

// signs are the lines of a node's log that give its moments away, so that the product needs no hooks.
var signs = map[moment][]string{
	founding:    {"founding a cluster"},
	settling:    {"joining a cluster"},
	election:    {"the cluster has a leader"},
	membership:  {"joining a cluster", "a node has joined"},
	handover:    {"it hands over", "it is being removed", "it shuts down"},
	transfer:    {"catching up from a snapshot"},
	healing:     {"the cluster has taken this node back", "the journal is damaged", "has lost entries"},
	siteSwitch:  {"the votes move to the standby site", "a voter has become a standby"},
	rulesSwitch: {"the cluster switches to new rules"},
}

func (m moment) isAtFounding() bool { return m == founding || m == settling }

// moments tells faults when their moment has come, and at which node, if it belongs to one.
type moments struct {
	mu      sync.Mutex
	waiting map[moment][]chan *node
	founder *node
}

func (m *moments) next(wanted moment) <-chan *node {
	m.mu.Lock()
	defer m.mu.Unlock()
	come := make(chan *node, 1)
	if wanted == anyTime {
		come <- nil
	} else {
		m.waiting[wanted] = append(m.waiting[wanted], come)
	}
	return come
}

func (m *moments) announce(now moment, at *node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch now {
	case founding:
		m.founder = at
	case settling:
		at = m.founder
	}
	for _, come := range m.waiting[now] {
		come <- at
	}
	delete(m.waiting, now)
}

func (m *moments) readLog(line string, at *node) {
	for now, texts := range signs {
		if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(line, text) }) {
			m.announce(now, at)
		}
	}
}

func (m *moments) readHistory(e history.Event) {
	switch e.Kind {
	case history.Preparing:
		m.announce(prepare, nil)
	case history.Committing:
		m.announce(commit, nil)
	}
}
