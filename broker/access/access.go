// Package access knows the users and what each may do. Every protocol and the admin API log in
// through one Control, and ask the User that it returns before touching a destination.
package access

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/ferrymq/ferry/fsm/message"
)

// Anonymous is the account whose rights go to clients that give no user name.
const Anonymous = "anonymous"

// The reasons for a refused login. They may be shown to the client.
var (
	ErrDenied = errors.New("the user name or password is wrong")
	ErrBusy   = errors.New("too many logins from this address are waiting to be checked")
)

// Config lists the users. With none and no LDAP, any credentials are accepted and may do everything.
type Config struct {
	Accounts []Account
	// AllowAnonymous admits clients without a user name, as the account named Anonymous.
	AllowAnonymous bool
	// LDAP, if it has URLs, admits the users that are not among the Accounts, or grants rights. Reload keeps the first.
	LDAP LDAP
	// Groups are the rights of the directory's users, by the name of a group that they are in.
	Groups map[string]Account
}

// Account is a user's ways to log in, and its rights.
type Account struct {
	Name         string
	PasswordHash string // from HashPassword
	// Certificate admits the holder of a verified client certificate with this subject, such as
	// "CN=billing,O=Example", or with this alternative name after "DNS:", "URI:" or "email:".
	Certificate string

	Read, Write, Admin, Monitor []message.Destination // names or patterns
	// Backup allows taking backups of the cluster.
	Backup bool
	// Groups get the user the rights that the LDAP directory grants to them.
	Groups []string
}

// Credentials are what a client offers.
type Credentials struct {
	User, Password string
	Certificates   []*x509.Certificate // a verified chain, leaf first
	RemoteAddress  string
}

// Control holds the users. A nil Control lets everybody do everything.
type Control struct {
	key        []byte // keys the digests of passwords that have no hash
	checks     *queue
	directory  atomic.Pointer[directory]
	generation atomic.Uint64
	denied     atomic.Uint64
	reloading  sync.Mutex
	outsiders  *outsiders // nil without LDAP

	learning sync.Mutex
	learnt   atomic.Uint64 // counts the right passwords seen
}

// directory is one version of the users. It never changes.
type directory struct {
	config        Config
	everybody     *User // set when there are no accounts
	anonymous     *User
	byName        map[string]*account
	byCertificate map[string]*account
}

type account struct {
	user     *User
	password *password // nil if it has none
}

// New returns a Control with the given users.
func New(config Config) (*Control, error) {
	c := &Control{key: []byte(rand.Text()), checks: newQueue()}
	c.directory.Store(&directory{})
	if len(config.LDAP.URLs) > 0 {
		var err error
		if c.outsiders, err = newOutsiders(config.LDAP); err != nil {
			return nil, err
		}
	}
	if err := c.Reload(config); err != nil {
		return nil, err
	}
	return c, nil
}

// Reload replaces the users, or on an error changes nothing. Users that are logged in get their
// new rights at once, and stay logged in when only their password changed.
func (c *Control) Reload(config Config) error {
	c.reloading.Lock()
	defer c.reloading.Unlock()
	old := c.directory.Load()
	next, err := old.next(config, c.outsiders != nil)
	if err != nil {
		return err
	}
	c.applyRights(next)
	c.directory.Store(next)
	for name, a := range old.byName {
		if kept := next.byName[name]; kept == nil || kept.user != a.user {
			a.user.rights.Store(nil)
		}
	}
	if old.everybody != nil && next.everybody == nil {
		old.everybody.rights.Store(nil)
	}
	c.generation.Add(1)
	return nil
}

// next builds the directory that follows d, sharing the Users and passwords that stay.
func (d *directory) next(config Config, hasLDAP bool) (*directory, error) {
	next := &directory{config: config, byName: map[string]*account{}, byCertificate: map[string]*account{}}
	if len(config.Accounts) == 0 && !hasLDAP {
		if next.everybody = d.everybody; next.everybody == nil {
			next.everybody = &User{}
			next.everybody.rights.Store(allRights)
		}
	}
	for _, a := range config.Accounts {
		if err := next.add(a, d.byName[a.Name]); err != nil {
			return nil, fmt.Errorf("user %q: %w", a.Name, err)
		}
	}
	if a := next.byName[Anonymous]; a != nil && config.AllowAnonymous {
		next.anonymous = a.user
	} else if a != nil && d.anonymous != nil {
		a.user = &User{name: Anonymous} // Those who came in without a name must go.
	}
	return next, nil
}

func (d *directory) add(a Account, old *account) error {
	if a.Name == "" || d.byName[a.Name] != nil {
		return errors.New("each user needs a name of its own")
	}
	entry := &account{user: &User{name: a.Name}}
	if old != nil {
		entry.user = old.user
	}
	if a.PasswordHash != "" {
		if err := CheckHash(a.PasswordHash); err != nil {
			return err
		}
		entry.password = &password{hash: a.PasswordHash}
		if old != nil && old.password != nil && old.password.hash == a.PasswordHash {
			entry.password = old.password
		}
	}
	if a.Certificate != "" {
		identity, err := CertificateIdentity(a.Certificate)
		if err != nil {
			return err
		}
		if other := d.byCertificate[identity]; other != nil {
			return fmt.Errorf("user %q has the same certificate", other.user.name)
		}
		d.byCertificate[identity] = entry
	}
	d.byName[a.Name] = entry
	return nil
}

// Generation rises with each Reload, after its rights have taken effect.
func (c *Control) Generation() uint64 {
	if c == nil {
		return 0
	}
	return c.generation.Load()
}

// Open reports whether there are no users, so that any credentials are accepted.
func (c *Control) Open() bool { return c == nil || c.directory.Load().everybody != nil }

// FailedLogins counts the logins that named a user and were denied.
func (c *Control) FailedLogins() uint64 {
	if c == nil {
		return 0
	}
	return c.denied.Load()
}

// Login returns the user that the credentials prove, or ErrDenied, ErrBusy, ErrUnreachable or ctx's error.
// A certificate decides unless the client names another user that has a password.
func (c *Control) Login(ctx context.Context, credentials Credentials) (*User, error) {
	if c == nil {
		return nil, nil
	}
	user, err := c.login(ctx, credentials)
	if credentials.User != "" && errors.Is(err, ErrDenied) { // Browsers first ask without a name.
		c.denied.Add(1)
	}
	return user, err
}

func (c *Control) login(ctx context.Context, credentials Credentials) (*User, error) {
	d := c.directory.Load()
	if d.everybody != nil {
		return d.everybody, nil
	}
	named, certified := d.byName[credentials.User], d.certified(credentials.Certificates)
	switch {
	case certified != nil && (named == certified || named == nil || named.password == nil):
		return certified.user, nil
	case credentials.User == "" && d.anonymous != nil:
		return d.anonymous, nil
	case credentials.User == "":
		return nil, ErrDenied
	case named == nil && c.outsiders.admits(credentials.User):
		return c.loginOutsider(ctx, credentials)
	}
	var known *password
	if named != nil {
		known = named.password
	}
	if err := c.checkPassword(ctx, known, credentials); err != nil {
		return nil, err
	}
	// A reload may have withdrawn the password while its check waited.
	if now := c.directory.Load().byName[credentials.User]; now == nil || now.password != known {
		return nil, ErrDenied
	}
	return named.user, nil
}

func (d *directory) certified(chain []*x509.Certificate) *account {
	if len(chain) == 0 || len(d.byCertificate) == 0 {
		return nil
	}
	for _, identity := range identitiesOf(chain[0]) {
		if a := d.byCertificate[identity]; a != nil {
			return a
		}
	}
	return nil
}
