// Package relay passes a client's bytes from the node that accepted them to the leader. It understands
// no protocol: the leader ends TLS and serves the session, as for a client of its own.
package relay

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"net/netip"
	"time"
)

const (
	purpose = "relay"
	// Hold is how long a new client is kept waiting for a leader.
	Hold = 3 * time.Second
)

// Listener tells the leader by which rules to serve a client. Nodes may differ in their addresses and in their order.
type Listener struct {
	Index int `json:"index"`
	// Kind is all of the listener's settings but its address.
	Kind string `json:"kind"`
}

// A stream begins with a request and its answer. All that follows is the client's.
type request struct {
	Listener
	Client netip.AddrPort `json:"client"`
}

type answer struct {
	Refusal string `json:"refusal,omitempty"`
}

func send(w io.Writer, message any) error {
	data, err := json.Marshal(message)
	if err == nil {
		_, err = w.Write(append(binary.LittleEndian.AppendUint16(nil, uint16(len(data))), data...))
	}
	return err
}

// receive reads nothing beyond the message.
func receive(r io.Reader, message any) error {
	var size uint16
	if err := binary.Read(r, binary.LittleEndian, &size); err != nil {
		return err
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return err
	}
	return json.Unmarshal(data, message)
}
