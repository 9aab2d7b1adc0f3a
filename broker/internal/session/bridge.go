package session

import (
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/refusal"
)

// UserNamed returns the user of an account, or for no name one with all rights. It needs no lock.
func (d *Directory) UserNamed(name string) (user *access.User, err error) {
	if name == "" {
		return nil, nil
	}
	if user, err = d.access.Named(name); err != nil {
		return nil, refusal.Unauthenticated.Errorf("%v", err)
	}
	return user, nil
}

// Admit opens a session for a user who needs no login, or has had it.
func (d *Directory) Admit(client *Client, user *access.User) (*Session, error) {
	return d.admit(client, user)
}
