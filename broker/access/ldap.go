package access

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/ferrymq/ferry/broker/access/internal/ldap"
)

// LDAP is the settings of a directory that holds users, rights or both. Start from DefaultLDAP.
type LDAP = ldap.Settings

// DefaultLDAP returns settings that lack only the URLs and the bases.
func DefaultLDAP() LDAP { return ldap.Defaults() }

// ErrUnreachable refuses a login that only the directory could decide. The client should try again.
var ErrUnreachable = errors.New("the directory of users does not answer, so this login cannot be checked now")

const maxNameLength = 256

// outsiders are the users from the directory who have logged in, and the rights that it grants.
// A logged-in user's rights are in memory, so nobody who is connected ever waits for the directory.
type outsiders struct {
	directory *ldap.Directory
	checks    *queue // apart from the one for hashes, which a dead directory must not hold up
	lanes     [64]password

	mu      sync.Mutex
	byName  map[string]*outsider
	groups  map[string]Account // of the config file
	grants  ldap.Grants        // nil until they have been read
	failure error              // of the last request
}

type outsider struct {
	user     *User
	groups   []string
	password *password // as last accepted, under a random key; nil if it has since been refused
	// accepted is when the directory last took the password, and seen when it last knew the user.
	accepted, seen time.Time
}

func newOutsiders(settings LDAP) (*outsiders, error) {
	directory, err := ldap.New(settings)
	if err != nil {
		return nil, fmt.Errorf("LDAP: %w", err)
	}
	checks := newQueue()
	checks.maxCheckers = settings.PoolSize
	return &outsiders{directory: directory, checks: checks, byName: map[string]*outsider{}}, nil
}

func (o *outsiders) admits(name string) bool {
	return o != nil && o.directory.UserBase != "" && name != Anonymous && len(name) <= maxNameLength &&
		strings.Join(strings.Fields(name), " ") == name && !strings.ContainsFunc(name, unicode.IsControl)
}

// loginOutsider queues as checkPassword does, with the directory in the place of the hash.
func (c *Control) loginOutsider(ctx context.Context, credentials Credentials) (*User, error) {
	o, host, given := c.outsiders, hostOf(credentials.RemoteAddress), digestOf(c.key, credentials)
	if user, known, isFresh := o.recall(credentials); isFresh && (known.isKnownAt(host) || !o.checks.holds(host)) {
		known.remember(host)
		return user, nil
	}
	lane := &o.lanes[int(digestOf(c.key, Credentials{User: credentials.User})[0])%len(o.lanes)]
	// Attempts that are equal share one check, so its outcome is read from what it has stored.
	err := o.checks.run(ctx, host, lane, given, func() bool { return c.askDirectory(credentials) })
	if err != nil {
		return nil, err
	}
	user, known, _ := o.recall(credentials)
	if user == nil {
		return nil, ErrUnreachable
	}
	known.remember(host)
	return user, nil
}

// recall returns the user if the directory has accepted these credentials, and has known of the user lately.
func (o *outsiders) recall(credentials Credentials) (user *User, known *password, isFresh bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	found, d := o.byName[credentials.User], o.directory
	if found == nil || found.password == nil || !found.password.matches(digestOf([]byte(found.password.hash), credentials)) ||
		d.HoldsRights() && o.grants == nil {
		return nil, nil, false
	}
	// The second allows for the way from the directory's answer to the client that waits for it.
	if isFresh = time.Since(found.accepted) < d.CacheTime; isFresh || time.Since(found.seen) < max(d.OutageGrace, time.Second) {
		return found.user, found.password, isFresh
	}
	return nil, nil, false
}

// askDirectory returns false only if the directory refuses the credentials.
func (c *Control) askDirectory(credentials Credentials) bool {
	o, started := c.outsiders, time.Now()
	user, _, isFresh := o.recall(credentials)
	if isFresh {
		return true
	}
	groups, err := o.directory.Authenticate(credentials.User, credentials.Password)
	o.note(err)
	if err == nil {
		accepted := &password{hash: rand.Text()}
		accepted.right.Store(new(digestOf([]byte(accepted.hash), credentials)))
		c.admit(credentials.User, groups, accepted, time.Now())
		return true
	}
	if errors.Is(err, ldap.ErrRefused) {
		o.forgetPassword(credentials)
	} else if user != nil {
		return true
	}
	time.Sleep(refusalTime - time.Since(started))
	return !errors.Is(err, ldap.ErrRefused)
}

func (o *outsiders) note(err error) {
	if errors.Is(err, ldap.ErrRefused) {
		err = nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.failure = err
}

// forgetPassword keeps a password that has been changed from working during a later outage.
func (o *outsiders) forgetPassword(credentials Credentials) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if found := o.byName[credentials.User]; found != nil && found.password != nil && found.password.matches(digestOf([]byte(found.password.hash), credentials)) {
		found.password = nil
	}
}

// admit records that the directory accepted a password at that time.
func (c *Control) admit(name string, groups []string, accepted *password, at time.Time) {
	o := c.outsiders
	o.mu.Lock()
	defer o.mu.Unlock()
	found := o.byName[name]
	if found == nil {
		found = &outsider{user: &User{name: name}}
		o.byName[name] = found
	}
	if at.Before(found.accepted) {
		return
	}
	accepted.learnt.Store(c.learnt.Add(1))
	found.password, found.accepted = accepted, at
	if at.After(found.seen) {
		c.setGroups(found, groups, at)
	}
}
