package access

import (
	"crypto/sha256"
	"time"
)

// Proof lets another node recognise a password that this one has checked, so that a failover costs
// no second hash and no flood at the LDAP directory. It belongs in memory and on the link between nodes only.
type Proof struct {
	User   string `json:"user"`
	Digest []byte `json:"digest"`
	// HashSum names the account's hash. The hash keys the digest, which so tells nothing without the config file.
	HashSum []byte `json:"hashSum,omitempty"`

	// A user from the LDAP directory has these instead.
	Key    string        `json:"key,omitempty"`
	Groups []string      `json:"groups,omitempty"`
	Age    time.Duration `json:"age,omitempty"`
}

// Proofs returns what has been learnt since an earlier call returned that position, or all from position 0.
func (c *Control) Proofs(since uint64) (proofs []Proof, position uint64) {
	if c == nil {
		return nil, 0
	}
	c.learning.Lock()
	defer c.learning.Unlock()
	if position = c.learnt.Load(); position == since {
		return nil, position
	}
	for name, a := range c.directory.Load().byName {
		if p := a.password; p != nil && p.learnt.Load() > since {
			proofs = append(proofs, Proof{User: name, Digest: p.right.Load()[:], HashSum: p.hashSum()})
		}
	}
	if o := c.outsiders; o != nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		for name, found := range o.byName {
			if p := found.password; p != nil && p.learnt.Load() > since {
				proofs = append(proofs, Proof{User: name, Digest: p.right.Load()[:], Key: p.hash, Groups: found.groups, Age: time.Since(found.accepted)})
			}
		}
	}
	return proofs, position
}

// Learn takes over another node's proof, unless this node has a different password for the user.
func (c *Control) Learn(proof Proof) {
	if c == nil || len(proof.Digest) != sha256.Size {
		return
	}
	given := digest(proof.Digest)
	switch a := c.directory.Load().byName[proof.User]; {
	case a != nil && a.password != nil && string(a.password.hashSum()) == string(proof.HashSum):
		c.learn(a.password, given)
	case a == nil && proof.Key != "" && c.outsiders.admits(proof.User):
		accepted := &password{hash: proof.Key}
		accepted.right.Store(&given)
		c.admit(proof.User, proof.Groups, accepted, time.Now().Add(-proof.Age))
	}
}

func (c *Control) learn(p *password, right digest) {
	c.learning.Lock()
	defer c.learning.Unlock()
	if p.right.CompareAndSwap(nil, &right) {
		p.learnt.Store(c.learnt.Add(1))
	}
}

func (p *password) hashSum() []byte {
	sum := sha256.Sum256([]byte(p.hash))
	return sum[:]
}
