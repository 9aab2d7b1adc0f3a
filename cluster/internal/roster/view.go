package roster

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/cluster/internal/membership"
)

// Sighting is the outcome of the last call to one address.
type Sighting struct {
	At        string  // the address that was called
	Profile   Profile // the last one heard there
	Reachable bool
	Err       error // nil before the first call has ended
}

// Called reports whether a call has ended.
func (s Sighting) Called() bool { return s.Reachable || s.Err != nil }

// Trouble returns why no node of the cluster answers at the address, in brackets behind a space, if that is known.
func (s Sighting) Trouble(cluster string) string {
	switch {
	case s.Reachable && s.Profile.ClusterID != cluster && s.Profile.ClusterID != "":
		return " (the node there is in another cluster)"
	case s.Err == nil:
		return ""
	}
	// Only the cause, because net's errors begin with a local port that differs each time.
	text := s.Err.Error()
	return " (" + strings.TrimSpace(text[strings.LastIndex(text, ": ")+1:]) + ")"
}

// View is the latest sightings, in the order of their addresses. Some may be of this node itself.
type View []Sighting

// At returns the sighting at an address.
func (v View) At(address string) Sighting {
	for _, s := range v {
		if s.At == address {
			return s
		}
	}
	return Sighting{At: address}
}

// Of returns the best sighting of the node id.
func (v View) Of(id string) (best Sighting) {
	for _, s := range v {
		if s.Profile.ID == id && (!best.Reachable || s.Reachable && s.At == s.Profile.Address) {
			best = s
		}
	}
	return best
}

// Others returns the profile of each node but self that answers, in the order of their ids.
func (v View) Others(self string) []Profile {
	others := make([]Profile, 0, len(v))
	for _, s := range v {
		if s.Reachable && s.Profile.ID != self {
			others = append(others, s.Profile)
		}
	}
	slices.SortStableFunc(others, func(a, b Profile) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(others, func(a, b Profile) bool { return a.ID == b.ID })
}

// Newest returns the latest generation of a cluster that any node has told of.
func (v View) Newest(cluster string) (newest membership.Lineage) {
	for _, s := range v {
		if s.Profile.ClusterID == cluster && s.Profile.Lineage.Generation() > newest.Generation() {
			newest = s.Profile.Lineage
		}
	}
	return newest
}
