// Package rpc is the format of Raft's calls on the link.
package rpc

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/fsm"
)

// MaxEntries bounds the entries in one request, and with fsm.MaxEntrySize its bytes.
const MaxEntries = 16

const (
	requestSize  = 1 + 5*8 + 1
	entrySize    = 8 + 1 + 4
	responseSize = 1 + 2*8
)

// Kind is what a call asks for.
type Kind byte

// The kinds of call.
const (
	AppendEntries Kind = iota + 1
	Heartbeat
	PreVote
	Vote
	UrgentVote // granted even by a node that remembers a leader
	TimeoutNow
)

// Request is any call. The sender is known from the connection's handshake.
type Request struct {
	Kind    Kind
	Term    uint64
	Log     journal.Position // the entry before entries, or a candidate's last
	Commit  uint64
	Head    uint64 // the leader's last index
	Entries []*raft.Log
}

// End returns the index up to which a follower matches once it has accepted r.
func (r *Request) End() uint64 { return r.Log.Index + uint64(len(r.Entries)) }

// Response is the answer to any call.
type Response struct {
	OK        bool
	NoBackoff bool
	Term      uint64
	Last      uint64
}

// Wire is a connection with the buffers that its frames reuse.
type Wire struct {
	*link.Conn
	ahead  *Request // read by ReadRun, but no part of that run
	out    []byte
	pieces net.Buffers
	in     [max(requestSize, MaxEntries*entrySize)]byte
}

// WriteRequest writes the header, a table of the entries, and their data from where it lies.
func (w *Wire) WriteRequest(r *Request) error {
	out := append(w.out[:0], byte(r.Kind))
	for _, n := range [...]uint64{r.Term, r.Log.Term, r.Log.Index, r.Commit, r.Head} {
		out = binary.LittleEndian.AppendUint64(out, n)
	}
	out = append(out, byte(len(r.Entries)))
	pieces := append(w.pieces[:0], nil)
	for _, entry := range r.Entries {
		out = append(binary.LittleEndian.AppendUint64(out, entry.Term), byte(entry.Type))
		out = binary.LittleEndian.AppendUint32(out, uint32(len(entry.Data)))
		pieces = append(pieces, entry.Data)
	}
	pieces[0], w.out, w.pieces = out, out, pieces
	defer clear(pieces)
	return w.WriteBuffers(pieces)
}

func (w *Wire) readRequest() (r Request, err error) {
	header := w.in[:requestSize]
	if _, err := io.ReadFull(w, header); err != nil {
		return r, err
	}
	r.Kind = Kind(header[0])
	for i, n := range [...]*uint64{&r.Term, &r.Log.Term, &r.Log.Index, &r.Commit, &r.Head} {
		*n = binary.LittleEndian.Uint64(header[1+8*i:])
	}
	if count := int(header[requestSize-1]); count > 0 {
		r.Entries, err = w.readEntries(r.Log.Index+1, count)
	}
	return r, err
}

func (w *Wire) readEntries(first uint64, count int) ([]*raft.Log, error) {
	if count > MaxEntries {
		return nil, fmt.Errorf("%d entries in one request", count)
	}
	table := w.in[:count*entrySize]
	if _, err := io.ReadFull(w, table); err != nil {
		return nil, err
	}
	entries := make([]*raft.Log, count)
	for i := range entries {
		row := table[i*entrySize:]
		size := binary.LittleEndian.Uint32(row[9:])
		if size > fsm.MaxEntrySize {
			return nil, fmt.Errorf("an entry of %d bytes", size)
		}
		entries[i] = &raft.Log{
			Index: first + uint64(i), Term: binary.LittleEndian.Uint64(row),
			Type: raft.LogType(row[8]), Data: make([]byte, size),
		}
		if _, err := io.ReadFull(w, entries[i].Data); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

const (
	okFlag = 1 << iota
	noBackoffFlag
)

// WriteResponse answers so many of the oldest calls that have no answer yet.
func (w *Wire) WriteResponse(r Response, calls int) error {
	var flags byte
	if r.OK {
		flags |= okFlag
	}
	if r.NoBackoff {
		flags |= noBackoffFlag
	}
	w.out = w.out[:0]
	for range calls {
		w.out = binary.LittleEndian.AppendUint64(append(w.out, flags), r.Term)
		w.out = binary.LittleEndian.AppendUint64(w.out, r.Last)
	}
	_, err := w.Write(w.out)
	return err
}

// ReadResponse waits for the next answer.
func (w *Wire) ReadResponse() (Response, error) {
	in := w.in[:responseSize]
	if _, err := io.ReadFull(w, in); err != nil {
		return Response{}, err
	}
	return Response{
		OK: in[0]&okFlag != 0, NoBackoff: in[0]&noBackoffFlag != 0,
		Term: binary.LittleEndian.Uint64(in[1:]), Last: binary.LittleEndian.Uint64(in[9:]),
	}, nil
}
