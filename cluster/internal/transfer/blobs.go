// Package transfer copies snapshots and blobs between nodes, away from Raft's main loop.
package transfer

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/fsm"
)

const (
	patience = 10 * time.Second

	blobRefSize  = 8 + 4
	maxPageBlobs = 1 << 16
	maxPageBytes = 8 << 20
	progressStep = 64 << 10
)

// A request is a frame of addresses and sizes. Its answer is one of these for each blob,
// and then the bytes of those that are here.
const (
	here      = iota
	unknown   // not yet known to be committed on that node
	collected // or never copied to it, as no message needed it by then
	damaged
)

// Source serves a node's blobs.
type Source struct {
	Journal *journal.Journal
	// Applied returns an index up to which the log is committed. Later entries may hold other blobs at the same addresses.
	Applied func() uint64
	// Damaged is told of damage that a read has found.
	Damaged func(*journal.Damage)
}

// Serve answers requests for blobs.
func (s Source) Serve(conn *link.Conn) {
	conn.SetPatience(patience)
	for {
		frame, err := conn.ReadFrame(maxPageBlobs * blobRefSize)
		if err != nil {
			return
		}
		blobs := decodeBlobs(frame)
		if pageLength(blobs) < len(blobs) || conn.WriteBuffers(s.answer(blobs)) != nil {
			return
		}
	}
}

func (s Source) answer(blobs []fsm.Blob) net.Buffers {
	applied := s.Applied()
	verdicts, stored := make([]byte, len(blobs)), make([][]byte, len(blobs))
	pageErr := s.Journal.ReadPage(blobs, stored)
	answer := net.Buffers{verdicts}
	for i, blob := range blobs {
		switch {
		case blob.At.Index() > applied:
			verdicts[i] = unknown
		case stored[i] != nil:
			answer = append(answer, stored[i])
		case pageErr == nil:
			verdicts[i] = collected
		default:
			verdicts[i] = s.diagnose(blob)
		}
	}
	return answer
}

func (s Source) diagnose(blob fsm.Blob) byte {
	_, err := s.Journal.Read(blob)
	if damage, ok := errors.AsType[*journal.Damage](err); ok {
		s.Damaged(damage)
		return damaged
	}
	if errors.Is(err, journal.ErrGone) {
		return collected
	}
	return unknown
}

func encodeBlobs(blobs []fsm.Blob) []byte {
	frame := make([]byte, 0, len(blobs)*blobRefSize)
	for _, blob := range blobs {
		frame = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(frame, uint64(blob.At)), blob.Size)
	}
	return frame
}

func decodeBlobs(frame []byte) []fsm.Blob {
	blobs := make([]fsm.Blob, len(frame)/blobRefSize)
	for i := range blobs {
		ref := frame[i*blobRefSize:]
		blobs[i] = fsm.Blob{At: fsm.Address(binary.LittleEndian.Uint64(ref)), Size: binary.LittleEndian.Uint32(ref[8:])}
	}
	return blobs
}

// pageLength returns how many of the blobs fit one request.
func pageLength(blobs []fsm.Blob) int {
	var size int64
	for i, blob := range blobs {
		if size += int64(blob.Size); i == maxPageBlobs || size > maxPageBytes {
			return i
		}
	}
	return len(blobs)
}

// Lack is the error for blobs that no node could give.
type Lack struct {
	Blobs []fsm.Blob
	// Final means that every node answered, and none will ever have them.
	Final bool
	// Collected means that some node had no use for one of them any more.
	Collected bool
}

func (l *Lack) Error() string {
	return fmt.Sprintf("no other node could give a sound copy of %d stored messages, the first from entry %d",
		len(l.Blobs), l.Blobs[0].At.Index())
}

// Fetcher copies blobs from other nodes into the journal.
type Fetcher struct {
	Endpoint *link.Endpoint
	Journal  *journal.Journal
	// Progress, if set, is called whenever bytes arrive.
	Progress func()
}

// Fetch asks the peers in turn, and stores what they have. It may return a *Lack.
func (f Fetcher) Fetch(ctx context.Context, peers []link.Peer, blobs []fsm.Blob) error {
	lack := &Lack{Blobs: blobs, Final: true}
	for _, peer := range peers {
		if err := f.fetchFrom(ctx, peer, lack); err != nil {
			return err
		}
		if len(lack.Blobs) == 0 {
			break
		}
	}
	if len(lack.Blobs) == 0 {
		return nil
	}
	return lack
}

// fetchFrom takes what it gets out of lack. Its error is only ever this node's own.
func (f Fetcher) fetchFrom(ctx context.Context, peer link.Peer, lack *Lack) error {
	conn, err := f.Endpoint.Dial(ctx, peer, link.Blobs)
	if err != nil {
		lack.Final = false
		return ctx.Err()
	}
	defer conn.Drop()
	defer context.AfterFunc(ctx, conn.Drop)()
	conn.SetPatience(patience)
	rest := lack.Blobs
	for lack.Blobs = nil; len(rest) > 0; {
		page := rest[:max(pageLength(rest), 1)]
		verdicts, stored, err := f.request(conn, page)
		if err != nil {
			lack.Blobs, lack.Final = append(lack.Blobs, rest...), false
			return ctx.Err()
		}
		if err := f.store(page, verdicts, stored, lack); err != nil {
			return err
		}
		rest = rest[len(page):]
	}
	return nil
}

func (f Fetcher) request(conn *link.Conn, page []fsm.Blob) (verdicts []byte, stored [][]byte, err error) {
	if err := conn.WriteFrame(encodeBlobs(page)); err != nil {
		return nil, nil, err
	}
	verdicts, stored = make([]byte, len(page)), make([][]byte, len(page))
	if _, err := io.ReadFull(conn, verdicts); err != nil {
		return nil, nil, err
	}
	size := 0
	for i, blob := range page {
		if verdicts[i] == here {
			size += int(blob.Size)
		}
	}
	data := make([]byte, size)
	for piece := range slices.Chunk(data, progressStep) {
		if _, err := io.ReadFull(conn, piece); err != nil {
			return nil, nil, err
		}
		if f.Progress != nil {
			f.Progress()
		}
	}
	for i, blob := range page {
		if verdicts[i] == here {
			stored[i], data = data[:blob.Size], data[blob.Size:]
		}
	}
	return verdicts, stored, nil
}

func (f Fetcher) store(page []fsm.Blob, verdicts []byte, stored [][]byte, lack *Lack) error {
	var sound []fsm.Blob
	for i, blob := range page {
		if blob.Intact(stored[i]) {
			sound = append(sound, blob)
			continue
		}
		stored[i] = nil
		lack.Blobs = append(lack.Blobs, blob)
		lack.Final = lack.Final && (verdicts[i] == damaged || verdicts[i] == collected)
		lack.Collected = lack.Collected || verdicts[i] == collected
	}
	if len(sound) == 0 {
		return nil
	}
	return f.Journal.Import(sound, slices.DeleteFunc(stored, func(s []byte) bool { return s == nil }))
}
