package archive

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ferrymq/ferry/cluster/internal/chunks"
	"github.com/ferrymq/ferry/fsm"
)

// Check reads a backup of any version to its end, and checks its checksums. It holds nothing in memory.
func Check(in io.Reader) error {
	if err := chunks.NewReader(in).Finish(); err != nil {
		return err
	}
	return checkEnd(in)
}

func checkEnd(in io.Reader) error {
	switch _, err := io.ReadFull(in, make([]byte, 1)); {
	case err == nil:
		return fmt.Errorf("%w: there is more after its end", chunks.ErrDamaged)
	case errors.Is(err, io.EOF):
		return nil
	default:
		return err
	}
}

// Inspect checks all that Read does, writes nothing, and returns the state.
func Inspect(in io.Reader) (h Header, state *fsm.State, err error) {
	stream := chunks.NewReader(in)
	if err := stream.ReadHeader(format, &h); err != nil {
		return h, nil, err
	}
	inner := chunks.NewReader(stream)
	state, err = fsm.Restore(inner)
	if err := cmp.Or(inner.Finish(), err); err != nil {
		return h, nil, err
	}
	var stored []fsm.Blob
	for {
		blob, _, err := readBlob(stream)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return h, nil, err
		}
		stored = append(stored, blob)
	}
	byAddress := func(a, b fsm.Blob) int { return cmp.Compare(a.At, b.At) }
	slices.SortFunc(stored, byAddress)
	view := state.View()
	defer view.Release()
	for blob := range view.Blobs {
		if i, found := slices.BinarySearchFunc(stored, blob, byAddress); !found || stored[i] != blob {
			return h, nil, lacks(blob)
		}
	}
	return h, state, checkEnd(in)
}

func lacks(blob fsm.Blob) error {
	return fmt.Errorf("%w: it lacks a message of entry %d", chunks.ErrDamaged, blob.At.Index())
}
