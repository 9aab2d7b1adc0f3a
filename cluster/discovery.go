package cluster

import (
	"slices"

	"github.com/ferrymq/ferry/cluster/internal/gossip"
	"github.com/ferrymq/ferry/cluster/internal/roster"
)

// discovery feeds the roster with addresses: from the flags, the configuration and gossip.
type discovery struct {
	node   *Node
	gossip *gossip.Gossip // nil without --join
}

func (n *Node) startDiscovery() (d *discovery, err error) {
	d = &discovery{node: n}
	if len(n.config.Join) > 0 {
		d.gossip, err = gossip.Start(n.self, n.endpoint, n.logger)
	}
	return d, err
}

func (d *discovery) update(members roster.Members) roster.View {
	n := d.node
	addresses := slices.Clone(n.config.Join)
	for _, m := range members {
		if m.ID != n.self.ID {
			addresses = append(addresses, m.Address)
		}
	}
	if d.gossip != nil {
		for _, peer := range d.gossip.Peers() {
			addresses = append(addresses, peer.Address)
		}
	}
	n.roster.Watch(n.ctx, slices.DeleteFunc(addresses, func(address string) bool { return address == n.self.Address }))
	view := n.roster.View()
	for _, other := range view.Others(n.self.ID) {
		if d.gossip != nil && !other.Solitary {
			d.gossip.Meet(other.Peer)
		}
	}
	return view
}

func (d *discovery) stop() {
	if d.gossip != nil {
		d.gossip.Stop()
	}
}
