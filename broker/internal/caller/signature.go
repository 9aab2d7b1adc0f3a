package caller

import (
	"strings"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
)

// AdminProtocol stands in a signature for the admin API.
const AdminProtocol = "admin"

// maxSigned bounds each part of a signature.
const maxSigned = 256

// Sign returns how the history names a client: its protocol, address, user and client id, between NULs.
func Sign(c report.Client) string {
	parts := []string{c.Protocol, c.Address, c.User, c.ClientID}
	for i, part := range parts {
		parts[i] = strings.ReplaceAll(strings.ToValidUTF8(part[:min(len(part), maxSigned)], ""), "\x00", " ")
	}
	return strings.TrimRight(strings.Join(parts, "\x00"), "\x00")
}

// Signer undoes Sign. It returns nil for no signature.
func Signer(signature string) *report.Client {
	if signature == "" {
		return nil
	}
	var parts [4]string
	copy(parts[:], strings.Split(strings.Clone(signature), "\x00"))
	return &report.Client{Protocol: parts[0], Address: parts[1], User: parts[2], ClientID: parts[3]}
}

// Signature returns how the history names the caller. A nil one is the broker itself, and has none.
func (c *Caller) Signature() string {
	if c == nil {
		return ""
	}
	if c.signature == "" {
		client := report.Client{Protocol: c.Protocol.String(), Address: c.RemoteAddress, User: c.UserName(), ClientID: c.ClientID}
		if c.IsOperator() {
			client.Protocol = AdminProtocol
		}
		c.signature = Sign(client)
	}
	return c.signature
}

// IsOperator reports whether the caller came through the admin API, which audits its own requests.
func (c *Caller) IsOperator() bool { return c.Protocol == message.Neutral && c.ClientID == "" }

// Audit records what a client did.
func (c *Caller) Audit(action, target, detail string) {
	if !c.IsOperator() {
		c.term.Audit(commit.Act{By: c.Signature(), Action: action, Target: target, Detail: detail})
	}
}
