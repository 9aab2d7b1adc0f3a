// Package archive is the format of a backup: one checksummed stream that holds a header,
// the state as a stream of its own, and then each live blob behind its address and size.
package archive

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/chunks"
	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/snapshots"
	"github.com/ferrymq/ferry/fsm"
)

const (
	blobHeaderSize = 8 + 4
	readBatch      = 1 << 20
	importBatch    = 8 << 20
)

var format = chunks.Format{Name: "ferry backup", Version: 1}

// Header says which state a backup holds. The first release neither writes nor reads the last two fields.
type Header struct {
	Index     uint64    `json:"index"`
	Term      uint64    `json:"term"` // of that entry
	Taken     time.Time `json:"taken,omitzero"`
	ClusterID string    `json:"cluster,omitempty"`
}

// Write writes a backup of view, and fills in the header's index. read returns stored blobs, or nil for a missing one.
func Write(out io.Writer, view *fsm.View, h Header, read func([]fsm.Blob, [][]byte) error) error {
	h.Index = view.Index()
	stream := chunks.NewWriter(out)
	if err := stream.WriteHeader(format, h); err != nil {
		return err
	}
	state := chunks.NewWriter(stream)
	if _, err := view.WriteTo(state); err != nil {
		return err
	}
	if err := state.Close(); err != nil {
		return err
	}
	blobs := journal.Blobs(func(visit func(fsm.Blob)) error {
		for blob := range view.Blobs {
			visit(blob)
		}
		return nil
	})
	if err := blobs.Sorted(readBatch, func(page []fsm.Blob) error { return writeBlobs(stream, page, read) }); err != nil {
		return err
	}
	return stream.Close()
}

func writeBlobs(out io.Writer, page []fsm.Blob, read func([]fsm.Blob, [][]byte) error) error {
	stored := make([][]byte, len(page))
	if err := read(page, stored); err != nil {
		return err
	}
	var record []byte
	for i, blob := range page {
		if stored[i] == nil {
			return fmt.Errorf("a message of entry %d cannot be read", blob.At.Index())
		}
		record = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(record[:0], uint64(blob.At)), blob.Size)
		record = append(record, stored[i]...)
		if _, err := out.Write(record); err != nil {
			return err
		}
	}
	return nil
}

// Read unpacks a backup into an empty store and journal.
func Read(in io.Reader, store *snapshots.Store, log *journal.Journal) (h Header, err error) {
	stream := chunks.NewReader(in)
	if err := stream.ReadHeader(format, &h); err != nil {
		return h, err
	}
	return h, unpack(in, stream, h, store, log)
}

func unpack(in, stream io.Reader, h Header, store *snapshots.Store, log *journal.Journal) error {
	draft, err := store.Begin(snapshots.Meta{Index: h.Index, Term: h.Term})
	if err != nil {
		return err
	}
	defer draft.Discard()
	if _, err := io.Copy(draft, chunks.NewReader(stream)); err != nil {
		return err
	}
	if err := draft.Seal(); err != nil {
		return err
	}
	if err := readBlobs(stream, log); err != nil {
		return err
	}
	if err := checkEnd(in); err != nil {
		return err
	}
	if err := log.Missing(0, draft.Blobs, func(lacking []fsm.Blob) error { return lacks(lacking[0]) }); err != nil {
		return err
	}
	return draft.Commit()
}

func readBlobs(in io.Reader, log *journal.Journal) error {
	var blobs []fsm.Blob
	var stored [][]byte
	for size := 0; ; {
		blob, data, err := readBlob(in)
		end := errors.Is(err, io.EOF)
		if err != nil && !end {
			return err
		}
		if end || size >= importBatch {
			if err := log.Import(blobs, stored); err != nil || end {
				return err
			}
			blobs, stored, size = nil, nil, 0
		}
		blobs, stored, size = append(blobs, blob), append(stored, data), size+blobHeaderSize+len(data)
	}
}

func readBlob(in io.Reader) (blob fsm.Blob, data []byte, err error) {
	var head [blobHeaderSize]byte
	if _, err := io.ReadFull(in, head[:]); err != nil {
		return blob, nil, err
	}
	blob = fsm.Blob{At: fsm.Address(binary.LittleEndian.Uint64(head[:])), Size: binary.LittleEndian.Uint32(head[8:])}
	if blob.Size > fsm.MaxEntrySize {
		return blob, nil, fmt.Errorf("%w: it holds a piece of %d bytes", chunks.ErrDamaged, blob.Size)
	}
	data = make([]byte, blob.Size)
	_, err = io.ReadFull(in, data)
	return blob, data, err
}
