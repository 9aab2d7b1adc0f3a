//go:build unix

package faults

import (
	"context"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/transport/admin/api"
)

// standbysOf gives every fourth seed a second site. It is as large as the first, so that a switch changes no promise.
func standbysOf(seed uint64) int {
	if seed%4 == 2 {
		return sizeOf(seed)
	}
	return 0
}

// setStandby gives the node the flag that fits its role, for when it is emptied.
func (n *node) setStandby(standby bool) {
	n.standby, n.Args = standby, append(n.Args, fmt.Sprint("--standby=", standby))
}

// switchSites starts a planned switch, which the round's faults then strike. The result waits until it is done.
// It leaves out rounds that empty a node, since a node that is added anew goes by its flag.
func (r *run) switchSites(faults round) (finish func()) {
	i := slices.IndexFunc(r.nodes, func(n *node) bool { return n.standby })
	if i < 0 || faults[0].seed%2 == 0 || slices.ContainsFunc(faults, func(s step) bool { return s.kind.harm == destroys }) {
		return func() {}
	}
	asked, ended := r.nodes[i], make(chan struct{})
	promote := func(ctx context.Context) error {
		_, err := asked.admin.Promote(ctx, api.Promote{})
		return err
	}
	r.notef("switching to the site of %s", asked.Name)
	ctx, cancel := context.WithTimeout(r.Context(), harness.Patience)
	go func() {
		defer close(ended)
		_ = promote(ctx) // A fault may break it off.
	}()
	return func() {
		cancel()
		<-ended
		r.eventually(func() error { return promote(r.Context()) })
		for _, n := range r.nodes {
			n.setStandby(!n.standby)
		}
	}
}
