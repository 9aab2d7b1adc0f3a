package rpc

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"

	"github.com/hashicorp/raft"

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

type kind byte

const (
	appendEntries kind = iota + 1
	heartbeat
	preVote
	vote
	urgentVote // granted even by a node that remembers a leader
	timeoutNow
)

// request is any call. The sender is known from the connection's handshake.
type request struct {
	kind    kind
	term    uint64
	log     Position // the entry before entries, or a candidate's last
	commit  uint64
	head    uint64 // the leader's last index
	entries []*raft.Log
}

// end returns the index up to which a follower matches once it has accepted r.
func (r *request) end() uint64 { return r.log.Index + uint64(len(r.entries)) }

type response struct {
	ok        bool
	noBackoff bool
	term      uint64
	last      uint64
}

// wire is a connection with the buffers that its frames reuse.
type wire struct {
	*link.Conn
	out    []byte
	pieces net.Buffers
	in     [max(requestSize, MaxEntries*entrySize)]byte
}

// writeRequest writes the header, a table of the entries, and their data from where it lies.
func (w *wire) writeRequest(r *request) error {
	out := append(w.out[:0], byte(r.kind))
	for _, n := range [...]uint64{r.term, r.log.Term, r.log.Index, r.commit, r.head} {
		out = binary.LittleEndian.AppendUint64(out, n)
	}
	out = append(out, byte(len(r.entries)))
	pieces := append(w.pieces[:0], nil)
	for _, entry := range r.entries {
		out = append(binary.LittleEndian.AppendUint64(out, entry.Term), byte(entry.Type))
		out = binary.LittleEndian.AppendUint32(out, uint32(len(entry.Data)))
		pieces = append(pieces, entry.Data)
	}
	pieces[0], w.out, w.pieces = out, out, pieces
	defer clear(pieces)
	return w.WriteBuffers(pieces)
}

func (w *wire) readRequest() (r request, err error) {
	header := w.in[:requestSize]
	if _, err := io.ReadFull(w, header); err != nil {
		return r, err
	}
	r.kind = kind(header[0])
	for i, n := range [...]*uint64{&r.term, &r.log.Term, &r.log.Index, &r.commit, &r.head} {
		*n = binary.LittleEndian.Uint64(header[1+8*i:])
	}
	if count := int(header[requestSize-1]); count > 0 {
		r.entries, err = w.readEntries(r.log.Index+1, count)
	}
	return r, err
}

func (w *wire) readEntries(first uint64, count int) ([]*raft.Log, error) {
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

func (w *wire) writeResponse(r response) error {
	var flags byte
	if r.ok {
		flags |= okFlag
	}
	if r.noBackoff {
		flags |= noBackoffFlag
	}
	w.out = binary.LittleEndian.AppendUint64(append(w.out[:0], flags), r.term)
	w.out = binary.LittleEndian.AppendUint64(w.out, r.last)
	_, err := w.Write(w.out)
	return err
}

func (w *wire) readResponse() (response, error) {
	in := w.in[:responseSize]
	if _, err := io.ReadFull(w, in); err != nil {
		return response{}, err
	}
	return response{
		ok: in[0]&okFlag != 0, noBackoff: in[0]&noBackoffFlag != 0,
		term: binary.LittleEndian.Uint64(in[1:]), last: binary.LittleEndian.Uint64(in[9:]),
	}, nil
}

func (r response) forAppend() raft.AppendEntriesResponse {
	return raft.AppendEntriesResponse{Term: r.term, LastLog: r.last, Success: r.ok, NoRetryBackoff: r.noBackoff}
}
