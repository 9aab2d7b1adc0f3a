// Package settle is what the protocols share about acknowledgements: gathering neighbouring ones into
// one call to the broker, and knowing which deliveries a rollback has left with the client.
package settle

import "github.com/ferrymq/ferry/broker"

// Run is a range of one owner's deliveries that are settled alike. The zero Run is empty.
type Run[Owner comparable] struct {
	Owner Owner
	Tags  broker.Range
}

// Empty reports whether there is nothing to settle.
func (r *Run[Owner]) Empty() bool { return r.Tags.Last == 0 }

// Len returns how many tags the run spans. It is for runs that name their first.
func (r *Run[Owner]) Len() int { return int(r.Tags.Last-r.Tags.First) + 1 }

// Extend adds deliveries if they go on where the run ends, and reports whether they did.
func (r *Run[Owner]) Extend(owner Owner, tags broker.Range) bool {
	follows := tags.First == r.Tags.Last+1 || tags.First == 0 && r.Tags.First == 0 && tags.Last > r.Tags.Last
	if r.Empty() || owner != r.Owner || !follows {
		return false
	}
	r.Tags.Last = tags.Last
	return true
}

// Add extends the run, or else starts a new one and returns the old, which is for the caller to settle.
func (r *Run[Owner]) Add(owner Owner, tags broker.Range) (ended Run[Owner]) {
	if !r.Extend(owner, tags) {
		ended, *r = *r, Run[Owner]{owner, tags}
	}
	return ended
}

// Take empties the run, and returns what it held.
func (r *Run[Owner]) Take() (ended Run[Owner]) {
	ended, *r = *r, Run[Owner]{}
	return ended
}
