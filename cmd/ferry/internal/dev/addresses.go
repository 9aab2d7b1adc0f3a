package dev

// addresses is what a program is told of a cluster that is ready. docs/testing.md explains each field.
type addresses struct {
	URL     string          `json:"url"`
	Admin   string          `json:"admin"`
	Console string          `json:"console"`
	Data    string          `json:"data"`
	Leader  string          `json:"leader"`
	Nodes   []nodeAddresses `json:"nodes"`
}

type nodeAddresses struct {
	Name   string `json:"name"`
	Client string `json:"client"`
	Admin  string `json:"admin"`
}

func (c *cluster) addresses(leader *node) addresses {
	a := addresses{
		URL: c.url(), Admin: c.list(func(n *node) string { return n.admin }),
		Console: "http://" + c.nodes[0].admin, Data: c.Dir, Leader: leader.name,
	}
	for _, n := range c.nodes {
		a.Nodes = append(a.Nodes, nodeAddresses{Name: n.name, Client: n.client, Admin: n.admin})
	}
	return a
}

func (c *cluster) url() string {
	return "failover:(" + c.list(func(n *node) string { return "tcp://" + n.client }) + ")"
}
