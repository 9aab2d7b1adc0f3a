package sim

import (
	"strings"
	"sync"

	"github.com/ferrymq/ferry/test/internal/history"
)

// moment is something that a cluster does, at which a fault can be aimed.
type moment string

const (
	anyTime       moment = "any time"
	founding      moment = "founding"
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

var allMoments = []moment{anyTime, founding, election, membership, handover, snapshotWrite, transfer, healing, prepare, commit, recovery, siteSwitch, rulesSwitch}

// signs are the lines of a node's log that give its moments away, so that the product needs no hooks.
var signs = map[string]moment{
	"founding a cluster":                   founding,
	"joining a cluster":                    membership,
	"a node has joined":                    membership,
	"the cluster has a leader":             election,
	"it hands over":                        handover,
	"it is being removed":                  handover,
	"it shuts down":                        handover,
	"catching up from a snapshot":          transfer,
	"the cluster has taken this node back": healing,
	"the journal is damaged":               healing,
	"has lost entries":                     healing,
	"the votes move to the standby site":   siteSwitch,
	"a voter has become a standby":         siteSwitch,
	"the cluster switches to new rules":    rulesSwitch,
}

// moments tells faults when their moment has come, and at which node, if it belongs to one.
type moments struct {
	mu      sync.Mutex
	waiting map[moment][]chan *node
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
	for _, come := range m.waiting[now] {
		come <- at
	}
	delete(m.waiting, now)
}

func (m *moments) readLog(line string, at *node) {
	for sign, now := range signs {
		if strings.Contains(line, sign) {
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
