package access

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/bcrypt"
)

const (
	maxPasswordLength = 72 // bcrypt ignores the rest
	hashLength        = 60
	maxHashCost       = 14 // about a second
	maxKnownHosts     = 4096

	// refusalTime is the least time that a wrong guess takes. It paces guessing, and hides
	// whether the user exists and whether a hash was computed.
	refusalTime = 150 * time.Millisecond
)

// HashPassword returns a salted bcrypt hash for an Account.
func HashPassword(password string) (string, error) {
	if password == "" || len(password) > maxPasswordLength {
		return "", fmt.Errorf("a password must be 1 to %d bytes long, and this one has %d", maxPasswordLength, len(password))
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	return string(hash), err
}

// CheckHash says what is wrong with a password hash, without repeating it: it may be a password.
func CheckHash(hash string) error {
	cost, err := bcrypt.Cost([]byte(hash))
	if err != nil || len(hash) != hashLength {
		return errors.New(`this is not a password hash; make one with "ferry passwd"`)
	}
	if cost > maxHashCost {
		return fmt.Errorf("the hash's cost is %d, over the limit of %d", cost, maxHashCost)
	}
	return nil
}

// digest is a quick keyed hash of a user name and password.
type digest [sha256.Size]byte

// password is one account's hash, with what has been learnt by checking it.
type password struct {
	hash   string
	right  atomic.Pointer[digest] // set once a client has given the right password
	learnt atomic.Uint64          // when that was, by the Control's count

	mu    sync.Mutex
	hosts map[string]bool // that have given it
}

// checkPassword answers a repeated good login at once, and queues every other. known is nil for
// a user that does not exist or has no password.
func (c *Control) checkPassword(ctx context.Context, known *password, credentials Credentials) error {
	key := c.key
	if known != nil {
		key = []byte(known.hash) // The other nodes have it too, and so can use this one's proof.
	}
	given, host := digestOf(key, credentials), hostOf(credentials.RemoteAddress)
	// A host with guesses in the queue gets no quick answers, or it could guess at network speed.
	// One that has logged in as this user before does, so a neighbour's guesses cannot lock it out.
	if known.matches(given) && (known.isKnownAt(host) || !c.checks.holds(host)) {
		known.remember(host)
		return nil
	}
	guess := []byte(credentials.Password[:min(len(credentials.Password), maxPasswordLength+1)])
	err := c.checks.run(ctx, host, known, given, func() bool { return c.verify(known, guess, given) })
	if err == nil {
		known.remember(host)
	}
	return err
}

func digestOf(key []byte, credentials Credentials) digest {
	mac := hmac.New(sha256.New, key)
	_, _ = fmt.Fprintf(mac, "%d:%s%s", len(credentials.User), credentials.User, credentials.Password)
	return digest(mac.Sum(nil))
}

// hostOf names the source of a login. One IPv6 network counts as one host, as its addresses are free.
func hostOf(remoteAddress string) string {
	remote, err := netip.ParseAddrPort(remoteAddress)
	if err != nil {
		return remoteAddress
	}
	ip := remote.Addr().Unmap()
	if ip.Is6() {
		return netip.PrefixFrom(ip, 64).Masked().String()
	}
	return ip.String()
}

// verify computes the hash only while the right password has yet to be seen.
func (c *Control) verify(p *password, guess []byte, given digest) bool {
	started := time.Now()
	var hashing time.Duration
	if p != nil && p.right.Load() == nil && len(guess) <= maxPasswordLength {
		if bcrypt.CompareHashAndPassword([]byte(p.hash), guess) == nil {
			c.learn(p, given)
		}
		hashing = time.Since(started)
	}
	if p.matches(given) {
		return true
	}
	time.Sleep(max(refusalTime-hashing, hashing)) // Wrong guesses keep a checker at most half busy.
	return false
}

func (p *password) matches(given digest) bool {
	if p == nil {
		return false
	}
	right := p.right.Load()
	return right != nil && hmac.Equal(right[:], given[:])
}

func (p *password) isKnownAt(host string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.hosts[host]
}

func (p *password) remember(host string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hosts == nil || len(p.hosts) >= maxKnownHosts {
		p.hosts = map[string]bool{}
	}
	p.hosts[host] = true
}
