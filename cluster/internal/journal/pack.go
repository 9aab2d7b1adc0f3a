package journal

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/fsm"
)

// A pack is a header, blobs in address order, pages of index records, and the fences:
// the first address of each page. Only the fences are kept in memory.
const (
	packMagic      = "FRYP"
	packHeaderSize = 16
	recordSize     = 16 // address, size, offset
	pageRecords    = 255
	pageSize       = pageRecords*recordSize + checksumSize
)

func (f *file) pages() int64 { return (int64(f.count) + pageRecords - 1) / pageRecords }

func (f *file) fencesAt() int64 {
	return f.end + int64(f.count)*recordSize + f.pages()*checksumSize
}

func (f *file) fencesSize() int64 { return 8*f.pages() + checksumSize }

func (f *file) pageExtent(page int) (offset, size int64) {
	offset = f.end + int64(page)*pageSize
	return offset, min(pageSize, f.fencesAt()-offset)
}

// pageSeed keeps one page from passing for another.
func (f *file) pageSeed(page int) uint64 { return f.generation + uint64(page) + 1 }

func parseFences(b []byte, generation uint64) (fences []fsm.Address, ok bool) {
	b, ok = checked(b, generation)
	fences = make([]fsm.Address, len(b)/8)
	for i := range fences {
		fences[i] = fsm.Address(le.Uint64(b[8*i:]))
	}
	return fences, ok
}

// searchPage returns where a checked page of records says that a blob lies.
func searchPage(page []byte, blob fsm.Blob) (offset int64, found bool) {
	count := len(page) / recordSize
	i := sort.Search(count, func(i int) bool {
		record := page[i*recordSize:]
		return compareBlobs(fsm.Blob{At: fsm.Address(le.Uint64(record)), Size: le.Uint32(record[8:])}, blob) >= 0
	})
	if i == count {
		return 0, false
	}
	record := page[i*recordSize:]
	return int64(le.Uint32(record[12:])), fsm.Address(le.Uint64(record)) == blob.At && le.Uint32(record[8:]) == blob.Size
}

// packBuilder gathers the blobs of one pack, which must come in address order.
type packBuilder struct {
	data    []byte
	records []byte
}

func (b *packBuilder) empty() bool { return len(b.records) == 0 }
func (b *packBuilder) size() int64 { return int64(len(b.data)) }

func (b *packBuilder) add(blob fsm.Blob, stored []byte) {
	if b.empty() {
		b.data = append(b.data[:0], make([]byte, packHeaderSize)...)
	}
	b.records = le.AppendUint64(b.records, uint64(blob.At))
	b.records = le.AppendUint32(b.records, blob.Size)
	b.records = le.AppendUint32(b.records, uint32(len(b.data)))
	b.data = append(b.data, stored...)
}

// finish returns the pack's contents, which are valid until the next add, and empties the builder.
func (b *packBuilder) finish() (*file, []byte) {
	f := &file{
		flags: isPack | isSealed, generation: newGeneration(),
		first: le.Uint64(b.records), last: le.Uint64(b.records[len(b.records)-recordSize:]),
		count: uint32(len(b.records) / recordSize), end: b.size(),
	}
	data := b.data
	copy(data, packMagic)
	le.PutUint32(data[4:], formatVersion)
	le.PutUint64(data[8:], f.generation)
	var fences []byte
	for page := range slices.Chunk(b.records, pageRecords*recordSize) {
		data = le.AppendUint32(append(data, page...), checksum(f.pageSeed(len(fences)/8), page))
		fences = append(fences, page[:8]...)
	}
	data = le.AppendUint32(append(data, fences...), checksum(f.generation, fences))
	f.size = int64(len(data))
	b.data, b.records = data[:0], b.records[:0]
	return f, data
}

// A generation is random so that a message body cannot be made to look like a mark.
func newGeneration() uint64 { return rand.Uint64() } //nolint:gosec // Seeded by the system, and never shown to clients.

func (j *Journal) packSize() int64 { return j.options.SegmentSize / 2 }

// writePack durably adds the builder's blobs, if it has any. A full disk does not fail the journal.
func (j *Journal) writePack(builder *packBuilder) error {
	j.packMu.Lock()
	defer j.packMu.Unlock()
	if err := j.Err(); err != nil || builder.empty() {
		return err
	}
	pack, data := builder.finish()
	pack.id = j.newID()
	if err := j.createFile(pack, data); err != nil {
		return err
	}
	j.mu.Lock()
	j.packs = newPackSet(append(slices.Clip(j.packs.all), pack))
	j.mu.Unlock()
	return j.commit()
}

// createFile durably makes a file that nothing depends on yet, or leaves none.
func (j *Journal) createFile(f *file, data []byte) error {
	j.makeRoom(int64(len(data)))
	out, err := j.fs.Open(j.path(f), disk.Create)
	if err != nil {
		return err
	}
	if err = errors.Join(disk.WriteSynced(out, data, 0), out.Close()); err == nil {
		err = j.fs.SyncDir(j.dir)
	}
	if err == nil {
		return nil
	}
	_ = j.fs.Remove(j.path(f))
	if disk.IsFull(err) {
		return err
	}
	return j.fail(err)
}

func (j *Journal) newID() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lastID++
	return j.lastID
}
