package roster

import (
	"testing"

	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/link"
)

func voter(name string, term, index uint64) Profile {
	return Profile{
		Peer: link.Peer{ID: name + "#1", Address: name}, ClusterID: "blue", Log: journal.Position{Term: term, Index: index},
		Voters: []link.Peer{{ID: "a#1"}, {ID: "b#1"}, {ID: "c#1"}},
	}
}

func wiped(name string) Profile { return Profile{Peer: link.Peer{ID: name + "#2", Address: name}} }

func viewOf(profiles ...Profile) (view View) {
	for _, p := range profiles {
		view = append(view, Sighting{At: p.Address, Profile: p, Reachable: true})
	}
	return view
}

func TestFloor(t *testing.T) {
	const term = 5
	led := func(term uint64) Profile {
		p := voter("b", term, 30)
		p.Led = term
		return p
	}
	stranger := voter("c", 9, 99)
	stranger.ID, stranger.ClusterID = "c#2", "red"
	var unknown journal.Position
	for name, c := range map[string]struct {
		view View
		want journal.Position
	}{
		"the best log by term, then index": {viewOf(voter("b", 4, 90), voter("c", 5, 21)), journal.Position{Term: 5, Index: 21}},
		"its own log is best":              {viewOf(voter("b", 4, 90), voter("c", 5, 19)), journal.Position{Term: 5, Index: 20}},
		"a voter is away":                  {viewOf(voter("b", 5, 30)), unknown},
		"a voter is away, though heard of": {append(viewOf(voter("b", 5, 30)), Sighting{At: "c", Profile: voter("c", 5, 1)}), unknown},
		"one voter is wiped":               {viewOf(voter("b", 5, 30), wiped("c")), journal.Position{Term: 5, Index: 30}},
		"two voters are wiped":             {viewOf(wiped("b"), wiped("c")), unknown},
		"a namesake in another cluster":    {viewOf(voter("b", 5, 30), stranger), unknown},
		"its last leader has kept running": {viewOf(led(term)), journal.Position{Term: term, Index: 30}},
		"an earlier leader has":            {viewOf(led(term - 1)), unknown},
	} {
		if got, known := Floor(voter("a", term, 20), term, c.view); got != c.want || known != (c.want != unknown) {
			t.Errorf("%s: the floor is %v, known: %v", name, got, known)
		}
	}
}

func TestOnlyAgreeingEmptyNodesFoundACluster(t *testing.T) {
	proposing := func(name string, ids ...string) Profile {
		p := wiped(name)
		p.Proposal = ids
		return p
	}
	b, c := proposing("b", "a#2", "b#2", "c#2"), proposing("c", "a#2", "b#2", "c#2")
	seed, damaged := c, c
	seed.Seed, damaged.Damaged = true, true
	for name, test := range map[string]struct {
		view View
		want Step
	}{
		"all agree":                 {viewOf(b, c), Found},
		"one sees a fourth":         {viewOf(b, proposing("c", "a#2", "b#2", "c#2", "d#2")), Wait},
		"one is silent":             {viewOf(b), Wait},
		"the seed founds it":        {viewOf(b, seed), Wait},
		"one holds damaged data":    {viewOf(b, damaged), Stuck},
		"one is a member":           {viewOf(b, voter("c", 2, 9)), Stuck},
		"a member may yet be there": {viewOf(voter("c", 2, 9)), Wait},
	} {
		if got := (Applicant{Profile: wiped("a"), Join: []string{"a", "b", "c"}, Expect: 3}).Plan(test.view); got.Step != test.want {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
