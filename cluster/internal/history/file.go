package history

import (
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/fsm"
)

const (
	format     = 1
	headFields = 3
	tailFields = 6
	// writeSize is how much is gathered for one write.
	writeSize = 256 << 10
)

// summary is all that stays in memory of a file.
type summary struct {
	// From and Through are the entries of the log whose events it holds.
	From, Through uint64
	// Since is the time at which they begin. No event before them has a later one, even if a clock went back.
	Since int64
	// Earliest and Latest are the times of its events, and Until is when the last of them expires.
	Earliest, Latest, Until int64
	Size                    int64

	end   int64 // of the events
	zones int
}

func (s *summary) name() string  { return fmt.Sprintf("%016x", s.From) }
func (s *summary) isEmpty() bool { return s.zones == 0 }

// wasEmptied tells a file that keeps the place of expired events from one that never had any.
func (s *summary) wasEmptied() bool { return s.Earliest == math.MaxInt64 && s.Until != 0 }

// ends returns the time up to which the file is known to cover everything.
func (s *summary) ends() int64 { return max(s.Since, s.Latest) }

// writer appends to a file.
type writer struct {
	summary
	file    disk.File
	index   index
	buffer  []byte // what follows the first Size bytes
	evicted int64  // bytes
	begun   int64  // when it got its first event, by this node's clock
	erases  bool   // it holds an erasure
}

func create(fs disk.FS, path, cluster string, from uint64, since int64) (*writer, error) {
	file, err := fs.Open(path, disk.Create)
	if err != nil {
		return nil, err
	}
	w := &writer{file: file, summary: summary{From: from, Through: from - 1, Since: since, Earliest: math.MaxInt64}}
	w.buffer = endFrame(append(appendNumbers(beginFrame(nil, headFrame), format, from, uint64(since)), cluster...), 0)
	return w, nil
}

// note enters an event in the index and the summary.
func (w *writer) note(e *Event, offset int64) {
	w.index.add(e, offset)
	w.erases = w.erases || e.Kind == fsm.Erased
	w.zones = len(w.index.zones)
	w.Earliest, w.Latest, w.Until = min(w.Earliest, e.Time), max(w.Latest, e.Time), max(w.Until, e.Time+e.Keep)
}

func (w *writer) add(e *Event) error {
	w.note(e, w.Size+int64(len(w.buffer)))
	start := len(w.buffer)
	w.buffer = endFrame(e.append(beginFrame(w.buffer, eventFrame)), start)
	return w.flushIfFull()
}

func (w *writer) addPart(part []byte) error {
	start := len(w.buffer)
	w.buffer = endFrame(append(beginFrame(w.buffer, partFrame), part...), start)
	return w.flushIfFull()
}

// mark says that the file has all events up to an index, and writes them out.
func (w *writer) mark(through uint64) error {
	start := len(w.buffer)
	w.buffer = endFrame(appendNumbers(beginFrame(w.buffer, markFrame), through), start)
	if err := w.flush(); err != nil {
		return err
	}
	w.Through, w.end = through, w.Size
	return nil
}

func (w *writer) flushIfFull() error {
	if len(w.buffer) < writeSize {
		return nil
	}
	return w.flush()
}

func (w *writer) flush() error {
	n, err := w.file.WriteAt(w.buffer, w.Size)
	w.Size, w.buffer = w.Size+int64(n), w.buffer[:0]
	// Evicting starts the writing to disk, and does not wait. A sync of all at once would hold up the journal's writes.
	if whole := w.Size - w.Size%disk.BlockSize; whole-w.evicted >= writeSize {
		w.file.Evict(w.evicted, whole-w.evicted)
		w.evicted = whole
	}
	return err
}

// seal follows a mark. It adds the index, and syncs and closes the file.
func (w *writer) seal() (summary, error) {
	footer := w.index.append(nil)
	start := len(footer)
	footer = appendNumbers(beginFrame(footer, tailFrame), w.Through, uint64(w.Earliest), uint64(w.Latest), uint64(w.Until), uint64(w.end), uint64(w.zones))
	sealed := w.summary
	sealed.Size = w.end + int64(len(footer))
	// The tail vouches for all before it, so that has to be on disk first.
	err := w.file.Sync()
	if err == nil {
		err = disk.WriteSynced(w.file, endFrame(footer, start), w.end)
	}
	return sealed, errors.Join(err, w.file.Close())
}

var errForeign = errors.New("it belongs to another cluster")

// load reads a file's summary. One that a crash left open is cut at its last mark, and sealed.
func load(fs disk.FS, path, cluster string) (summary, error) {
	file, err := fs.Open(path, disk.Write)
	if err != nil {
		return summary{}, err
	}
	w := &writer{file: file}
	sealed, err := w.readSummary(cluster)
	if err == nil && !sealed {
		if err = w.recover(); err == nil {
			return w.seal()
		}
	}
	return w.summary, errors.Join(err, file.Close())
}

func (w *writer) readSummary(cluster string) (sealed bool, err error) {
	if w.Size, err = w.file.Size(); err != nil {
		return false, err
	}
	in := new(frames).reset(w.file, 0, w.Size, 256)
	kind, head, err := in.next()
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return false, err
	case kind != headFrame || len(head) < headFields*8:
		return false, errDamaged
	case numberAt(head, 0) != format:
		return false, fmt.Errorf("it has format %d: it was written by a newer ferry", numberAt(head, 0))
	case string(head[headFields*8:]) != cluster:
		return false, errForeign
	}
	w.From, w.Since, w.end = numberAt(head, 1), int64(numberAt(head, 2)), in.offset
	tail, err := readFrame(w.file, w.Size-frameOverhead-tailFields*8, tailFrame, tailFields*8)
	if err != nil {
		return false, nil //nolint:nilerr // It has no tail yet.
	}
	w.Through, w.Earliest, w.Latest, w.Until = numberAt(tail, 0), int64(numberAt(tail, 1)), int64(numberAt(tail, 2)), int64(numberAt(tail, 3))
	end, zones := numberAt(tail, 4), numberAt(tail, 5)
	if end > uint64(w.Size) || zones > uint64(w.Size)/8 || w.Through < w.From {
		return false, errDamaged
	}
	w.end, w.zones = int64(end), int(zones)
	return true, nil
}

// recover builds the index of all that lies before the last sound mark.
func (w *writer) recover() error {
	var e Event
	start, in := w.end, new(frames)
	w.Earliest = math.MaxInt64
	for in.reset(w.file, start, w.Size, writeSize); ; {
		kind, content, err := in.next()
		if err != nil || kind == eventFrame && e.decode(content) != nil {
			break
		}
		if kind == markFrame && len(content) == 8 {
			w.Through, w.end = numberAt(content, 0), in.offset
		}
	}
	if w.Through < w.From {
		return errDamaged
	}
	err := scan(in.reset(w.file, start, w.end, writeSize), &e, func(offset int64) error {
		w.note(&e, offset)
		return nil
	}, nil)
	return errors.Join(err, w.file.Truncate(w.end))
}

// scan decodes each event into e and calls event with its offset. It calls part, unless that is nil, for the rest of its body.
func scan(in *frames, e *Event, event func(offset int64) error, part func([]byte) error) error {
	for {
		offset := in.offset
		kind, content, err := in.next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case kind == eventFrame:
			if err = e.decode(content); err == nil {
				err = event(offset)
			}
		case kind == partFrame && part != nil:
			err = part(content)
		}
		if err != nil {
			return err
		}
	}
}
