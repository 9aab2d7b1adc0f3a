package access

// Find returns a user's present rights, for work that outlasts its connection. It reports gone for a user who has been removed.
// One whom only LDAP could know, or who came before there were accounts, is nil: what was checked at the time then stands.
func (c *Control) Find(name string) (user *User, gone bool) {
	if c == nil || name == "" {
		return nil, false
	}
	d := c.directory.Load()
	switch {
	case d.everybody != nil:
		return d.everybody, false
	case d.byName[name] != nil:
		return d.byName[name].user, false
	case d.anonymous != nil && d.anonymous.Name() == name:
		return d.anonymous, false
	case !c.outsiders.admits(name):
		return nil, true
	}
	c.outsiders.mu.Lock()
	defer c.outsiders.mu.Unlock()
	if known := c.outsiders.byName[name]; known != nil {
		return known.user, !known.user.Valid()
	}
	return nil, false
}
