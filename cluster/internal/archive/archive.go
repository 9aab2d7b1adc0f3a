// Package archive is the format of a backup: one checksummed stream that holds a header,
// the state as a stream of its own, and then each live blob behind its address and size.
package archive

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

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

type header struct {
	Index uint64 `json:"index"`
	Term  uint64 `json:"term"`
}

// Write writes a backup of view, whose last entry is of term. read returns stored blobs, or nil for a missing one.
func Write(out io.Writer, view *fsm.View, term uint64, read func([]fsm.Blob, [][]byte) error) error {
	stream := chunks.NewWriter(out)
	if err := stream.WriteHeader(format, header{view.Index(), term}); err != nil {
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
func Read(in io.Reader, store *snapshots.Store, log *journal.Journal) error {
	stream := chunks.NewReader(in)
	var h header
	if err := stream.ReadHeader(format, &h); err != nil {
		return err
	}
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
	if n, _ := io.ReadFull(in, make([]byte, 1)); n > 0 {
		return fmt.Errorf("%w: there is more after its end", chunks.ErrDamaged)
	}
	err = log.Missing(0, draft.Blobs, func(lacking []fsm.Blob) error {
		return fmt.Errorf("%w: it lacks a message of entry %d", chunks.ErrDamaged, lacking[0].At.Index())
	})
	if err != nil {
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
