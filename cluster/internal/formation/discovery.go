package formation

import (
	"context"
	"log/slog"
	"slices"

	"github.com/ferrymq/ferry/cluster/internal/gossip"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/roster"
)

// Discovery feeds the roster with addresses: from the flags, the configuration and gossip.
type Discovery struct {
	self     link.Peer
	join     []string
	endpoint *link.Endpoint
	roster   *roster.Roster
	gossip   *gossip.Gossip // nil without --join
}

// Discover starts to look for other nodes.
func Discover(self link.Peer, join []string, endpoint *link.Endpoint, r *roster.Roster, logger *slog.Logger) (d *Discovery, err error) {
	d = &Discovery{self: self, join: join, endpoint: endpoint, roster: r}
	if len(join) > 0 {
		d.gossip, err = gossip.Start(self, endpoint, logger)
	}
	return d, err
}

// Update has the roster call all known addresses until ctx ends, and returns what it has heard.
func (d *Discovery) Update(ctx context.Context, members membership.Members) roster.View {
	addresses := slices.Clone(d.join)
	for _, m := range members {
		if m.ID != d.self.ID {
			addresses = append(addresses, m.Address)
		}
	}
	if d.gossip != nil {
		for _, peer := range d.gossip.Peers() {
			addresses = append(addresses, peer.Address)
		}
	}
	d.roster.Watch(ctx, slices.DeleteFunc(addresses, func(address string) bool { return address == d.self.Address }))
	view := d.roster.View()
	for _, other := range view.Others(d.self.ID) {
		if d.gossip != nil && !other.Solitary {
			d.gossip.Meet(other.Peer)
		}
	}
	return view
}

// Stop ends the gossip. Close the endpoint first.
func (d *Discovery) Stop() {
	if d.gossip != nil {
		d.gossip.Stop()
	}
}
