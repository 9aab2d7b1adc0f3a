// Package access knows the users and what each may do.
package access

// Control holds the users. A nil Control lets everybody do everything.
type Control struct{}
