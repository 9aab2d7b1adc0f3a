package chunks

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
)

const maxHeaderSize = 1 << 20

// Format names what a stream holds.
type Format struct {
	Name    string `json:"format"`
	Version int    `json:"version"`
}

type envelope struct {
	Format
	Header json.RawMessage `json:"header"`
}

// WriteHeader starts a stream with its format, and with header as JSON.
func (w *Writer) WriteHeader(format Format, header any) error {
	inner, err := json.Marshal(header)
	if err != nil {
		return err
	}
	data, err := json.Marshal(envelope{format, inner})
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(data))), data...))
	return err
}

// ReadHeader reads what WriteHeader wrote. It refuses another format, and a newer version.
func (r *Reader) ReadHeader(want Format, header any) error {
	var size uint32
	if err := binary.Read(r, binary.LittleEndian, &size); err != nil {
		return err
	}
	data, err := io.ReadAll(io.LimitReader(r, int64(min(size, maxHeaderSize))))
	if err != nil {
		return err
	}
	var found envelope
	switch err := json.Unmarshal(data, &found); {
	case err != nil || found.Name != want.Name:
		return fmt.Errorf("%w: it is not a %s", ErrDamaged, want.Name)
	case found.Version > want.Version:
		return fmt.Errorf("written by a newer ferry: it has format %d, and this one reads up to %d", found.Version, want.Version)
	}
	return json.Unmarshal(found.Header, header)
}
