package node

import "github.com/ferrymq/ferry/cmd/ferry/internal/config"

// prepareBridges sets the bridges to dial, now and at each reload.
func (n *node) prepareBridges() error {
	reload := func(next *config.Config) (func(), error) {
		configs, err := next.Bridges()
		return func() { n.clients.Bridges().Configure(configs) }, err
	}
	n.onReload(reload)
	apply, err := reload(n.Config)
	if err == nil {
		apply()
	}
	return err
}
