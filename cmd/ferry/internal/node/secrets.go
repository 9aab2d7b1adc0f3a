package node

import "github.com/ferrymq/ferry/cmd/ferry/internal/config"

// followSecrets takes over the steps by which a cluster changes its secret. A secret that the node did
// not accept before would cut it off from the others, so that waits for a restart.
func (n *node) followSecrets() {
	own, other := n.Config.Cluster.Secret, n.Config.Cluster.OtherSecret
	n.onReload(func(next *config.Config) (func(), error) {
		return func() {
			switch c := &next.Cluster; {
			case c.Secret == own && c.OtherSecret == other:
			case c.Secret == "" || c.Secret != own && c.Secret != other:
				n.Logger.Warn("the new cluster secret takes effect only at a restart, since no node has been told to accept it; " +
					"to change it without an outage, first give it to every node as other_cluster_secret_file")
			default:
				if err := n.member.SetSecrets(c.Secret, c.OtherSecret); err != nil {
					n.Logger.Error("the cluster secrets stay as they were", "error", err)
					return
				}
				n.Logger.Info("took over the cluster secrets", "own_changed", c.Secret != own, "accepts_another", c.OtherSecret != "")
				own, other = c.Secret, c.OtherSecret
			}
		}, nil
	})
}
