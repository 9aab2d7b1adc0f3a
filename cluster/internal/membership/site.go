package membership

import (
	"slices"
	"strings"
)

// Switches returns how often the votes have been told to move from one site to the other. One entry for one
// member raises it, so a switch is decided in a single step, and whoever leads afterwards carries it out.
func (ms Members) Switches() (switches int) {
	for _, m := range ms {
		switches = max(switches, m.Switches)
	}
	return switches
}

// MainSite returns the site whose members are to vote.
func (ms Members) MainSite() int { return ms.Switches() % 2 }

// IsStandby reports whether the node id is a member that is not to vote. During a switch it may still do so.
func (ms Members) IsStandby(id string) bool {
	m, found := ms.ByID(id)
	return found && m.Site != ms.MainSite()
}

// HasStandbys reports whether there are two sites.
func (ms Members) HasStandbys() bool {
	main := ms.MainSite()
	return slices.ContainsFunc(ms, func(m Member) bool { return m.Site != main })
}

// Split returns the members at a site, and all others.
func (ms Members) Split(site int) (here, there Members) {
	for _, m := range ms {
		if m.Site == site {
			here = append(here, m)
		} else {
			there = append(there, m)
		}
	}
	return here, there
}

// Names returns the members' names as a list for people.
func (ms Members) Names() string {
	names := make([]string, len(ms))
	for i, m := range ms {
		names[i] = m.Name()
	}
	return strings.Join(names, ", ")
}
