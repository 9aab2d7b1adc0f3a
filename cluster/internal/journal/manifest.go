package journal

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/ferrymq/ferry/cluster/internal/disk"
)

// The manifest is kept twice and written in place, one copy after the other. So a crash or a bad
// sector leaves a good copy, and a full disk does not stop collection from recording its work.
var manifestNames = [2]string{"manifest.1", "manifest.2"}

const (
	manifestMagic      = "FRYM"
	manifestHeaderSize = 12 // magic, version and length, which every version keeps
	manifestFixedSize  = manifestHeaderSize + 20
	manifestRecordSize = 48
	manifestRoom       = 32 << 10
)

type manifest struct {
	sequence uint64
	first    uint64 // of the log; if 0, it starts with the first entry of an unsealed segment
	mayLack  bool
	files    []*file // segments in log order, then packs by age
}

func (m *manifest) encode() []byte {
	length := manifestFixedSize + len(m.files)*manifestRecordSize + checksumSize
	b := append(make([]byte, 0, length), manifestMagic...)
	b = le.AppendUint32(b, formatVersion)
	b = le.AppendUint32(b, uint32(length))
	b = le.AppendUint64(b, m.sequence)
	b = le.AppendUint64(b, m.first)
	var flags uint32
	if m.mayLack {
		flags = 1
	}
	b = le.AppendUint32(b, flags)
	for _, f := range m.files {
		b = le.AppendUint32(b, uint32(f.flags))
		b = le.AppendUint32(b, f.count)
		for _, field := range []uint64{f.id, f.generation, f.first, f.last, uint64(f.end)} {
			b = le.AppendUint64(b, field)
		}
	}
	return le.AppendUint32(b, checksum(0, b))
}

var errBadManifest = errors.New("it fails its checksum")

func parseManifest(b []byte) (*manifest, error) {
	if len(b) < manifestHeaderSize || string(b[:4]) != manifestMagic || int64(le.Uint32(b[8:])) > int64(len(b)) {
		return nil, errBadManifest
	}
	b, ok := checked(b[:le.Uint32(b[8:])], 0)
	if !ok || len(b) < manifestHeaderSize {
		return nil, errBadManifest
	}
	if version := le.Uint32(b[4:]); version > formatVersion {
		return nil, fmt.Errorf("%w: it has format %d, and this one knows up to %d", ErrNewer, version, formatVersion)
	}
	if len(b) < manifestFixedSize || (len(b)-manifestFixedSize)%manifestRecordSize != 0 {
		return nil, errBadManifest
	}
	m := &manifest{sequence: le.Uint64(b[12:]), first: le.Uint64(b[20:]), mayLack: le.Uint32(b[28:]) != 0}
	for b = b[manifestFixedSize:]; len(b) > 0; b = b[manifestRecordSize:] {
		m.files = append(m.files, &file{
			flags: fileFlags(le.Uint32(b)), count: le.Uint32(b[4:]), id: le.Uint64(b[8:]), generation: le.Uint64(b[16:]),
			first: le.Uint64(b[24:]), last: le.Uint64(b[32:]), end: int64(le.Uint64(b[40:])),
		})
	}
	return m, nil
}

// manifestFiles are the two copies.
type manifestFiles struct {
	sequence uint64
	newest   int // the copy that was read, which must be the second to be overwritten
	files    [2]disk.File
	sizes    [2]int64
}

// read returns the newest good copy, or nil, and what is wrong with the others.
func (m *manifestFiles) read(fsys disk.FS, dir string) (newest *manifest, bad []*Damage, err error) {
	for i, name := range manifestNames {
		path := filepath.Join(dir, name)
		data, err := disk.ReadFile(fsys, path)
		if err != nil && !isDamage(err) {
			return nil, nil, err
		}
		var found *manifest
		if err == nil {
			found, err = parseManifest(data)
		}
		switch {
		case errors.Is(err, ErrNewer):
			return nil, nil, fmt.Errorf("%s was %w", path, err)
		case err != nil:
			bad = append(bad, &Damage{Path: path, Reason: describe(err)})
		case newest == nil || found.sequence > newest.sequence:
			newest, m.newest, m.sequence = found, i, found.sequence
		}
	}
	return newest, bad, nil
}

func (m *manifestFiles) open(fsys disk.FS, dir string) (err error) {
	for i, name := range manifestNames {
		if m.files[i], err = fsys.Open(filepath.Join(dir, name), disk.Write); err != nil {
			return err
		}
		if m.sizes[i], err = m.files[i].Size(); err != nil {
			return err
		}
	}
	// A process that was killed may have left the good copy, and any name, in the page cache only.
	return errors.Join(m.files[m.newest].Sync(), fsys.SyncDir(dir))
}

func (m *manifestFiles) write(data []byte) error {
	for _, i := range []int{1 - m.newest, m.newest} {
		padded := data
		if int64(len(data)) > m.sizes[i] {
			padded = make([]byte, 2*len(data)+manifestRoom)
			copy(padded, data)
			m.sizes[i] = int64(len(padded))
		}
		if err := disk.WriteSynced(m.files[i], padded, 0); err != nil {
			return err
		}
	}
	return nil
}

func (m *manifestFiles) close() {
	for _, file := range m.files {
		if file != nil {
			_ = file.Close() // All that was written has been synced.
		}
	}
}

// commit makes the list of files, and the log's first index, durable as they are in memory.
func (j *Journal) commit() error {
	j.manifestMu.Lock()
	defer j.manifestMu.Unlock()
	j.manifests.sequence++
	data, err := j.encodeManifest(j.manifests.sequence)
	if err != nil {
		return err
	}
	j.clock.start(manifestWrite)
	defer j.clock.stop(manifestWrite)
	if err := j.manifests.write(data); err != nil {
		return j.fail(err)
	}
	return nil
}

func (j *Journal) encodeManifest(sequence uint64) ([]byte, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	m := manifest{sequence: sequence, first: j.first, mayLack: j.mayLack, files: j.files()}
	return m.encode(), j.err
}

// files returns all that belongs in the manifest. The caller holds mu.
func (j *Journal) files() []*file {
	files := append(make([]*file, 0, len(j.segments)+len(j.packs.all)+2), j.segments...)
	if j.tail != nil && j.tail.count == 0 {
		files = append(files, j.tail)
	}
	if j.next != nil {
		files = append(files, j.next)
	}
	return append(files, j.packs.all...)
}
