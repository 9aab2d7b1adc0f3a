package access

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/access/internal/ldap"
)

const followInterval = time.Second

// FollowLDAP keeps rights and groups in step with the directory until ctx ends, and calls changed when
// logged-in users may have lost a right. While the directory is away, all stays as it was last read.
// It returns at once if there is no directory.
func (c *Control) FollowLDAP(ctx context.Context, logger *slog.Logger, changed func()) {
	o := c.outsiders
	if o == nil {
		return
	}
	defer o.directory.Close()
	ticker := time.NewTicker(min(followInterval, o.directory.RefreshInterval))
	defer ticker.Stop()
	var refreshed time.Time
	for generation, failing := c.Generation(), false; ; {
		if failing || time.Since(refreshed) >= o.directory.RefreshInterval {
			o.note(c.refresh(ctx))
			refreshed = time.Now()
		}
		err := c.LDAPFailure()
		if err != nil && !failing {
			logger.Error("the LDAP directory fails, so rights stay as they are and new users cannot log in", "error", err)
		} else if err == nil && failing {
			logger.Info("the LDAP directory answers again")
		}
		if failing = err != nil; generation != c.Generation() {
			generation = c.Generation()
			changed()
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// LDAPFailure says why the last request to the directory failed, if it did.
func (c *Control) LDAPFailure() error {
	if c == nil || c.outsiders == nil {
		return nil
	}
	c.outsiders.mu.Lock()
	defer c.outsiders.mu.Unlock()
	return c.outsiders.failure
}

func (c *Control) refresh(ctx context.Context) error {
	o := c.outsiders
	grants, err := o.directory.Grants() // Without a map this still shows whether the directory answers.
	if err != nil {
		return err
	}
	c.setGrants(grants)
	o.mu.Lock()
	names := slices.Collect(maps.Keys(o.byName))
	o.mu.Unlock()
	for _, name := range names {
		groups, err := o.directory.Groups(name)
		if err != nil && !errors.Is(err, ldap.ErrRefused) || ctx.Err() != nil {
			return err
		}
		o.mu.Lock()
		if found := o.byName[name]; found != nil && err == nil {
			c.setGroups(found, groups, time.Now())
		} else if found != nil {
			delete(o.byName, name)
			found.user.rights.Store(nil)
			c.generation.Add(1)
		}
		o.mu.Unlock()
	}
	return nil
}

// setGroups needs the outsiders' lock.
func (c *Control) setGroups(found *outsider, groups []string, seen time.Time) {
	isNew, changed := !found.user.Valid(), !slices.Equal(found.groups, groups)
	if found.groups, found.seen = groups, seen; isNew || changed {
		found.user.rights.Store(c.outsiders.rightsOfOutsider(found))
	}
	if changed && !isNew {
		c.generation.Add(1)
	}
}

func (c *Control) setGrants(grants ldap.Grants) {
	c.reloading.Lock()
	defer c.reloading.Unlock()
	o := c.outsiders
	o.mu.Lock()
	same := reflect.DeepEqual(o.grants, grants)
	o.grants = grants
	o.mu.Unlock()
	if !same {
		c.applyRights(c.directory.Load())
		c.generation.Add(1)
	}
}

// applyRights gives every user the rights that follow from the config file and the LDAP directory.
func (c *Control) applyRights(d *directory) {
	o := c.outsiders
	var grants ldap.Grants
	if o != nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		grants, o.groups = o.grants, d.config.Groups
		for _, found := range o.byName {
			found.user.rights.Store(o.rightsOfOutsider(found))
		}
	}
	for _, a := range d.config.Accounts {
		d.byName[a.Name].user.rights.Store(rightsOf(a).withGrants(grants, a.Name, a.Groups))
	}
}

func (o *outsiders) rightsOfOutsider(found *outsider) *rights {
	all := new(rights)
	for _, group := range found.groups {
		for right, patterns := range rightsOf(o.groups[group]) {
			all[right] = append(all[right], patterns...)
		}
	}
	return all.withGrants(o.grants, found.user.name, found.groups)
}

func (r *rights) withGrants(grants ldap.Grants, user string, groups []string) *rights {
	holders := []ldap.Holder{{Name: strings.ToLower(user), IsUser: true}}
	for _, group := range groups {
		holders = append(holders, ldap.Holder{Name: strings.ToLower(group)})
	}
	for _, holder := range holders {
		for right, patterns := range grants[holder] {
			r[right] = append(r[right], patterns...)
		}
	}
	return r
}
