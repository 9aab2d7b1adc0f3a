package access

import "fmt"

// Named returns an account's user without a login, for work that the node does with that user's rights.
func (c *Control) Named(name string) (*User, error) {
	if c != nil {
		if a := c.directory.Load().byName[name]; a != nil {
			return a.user, nil
		}
	}
	return nil, fmt.Errorf("there is no user %.100q", name)
}
