package journal

import (
	"path/filepath"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/disk"
)

// The watermark says how far the tail has been synced, so that a bad write below it cannot pass for a
// torn one. It is never synced itself: a power cut may leave it old or invalid, but never too high.
const (
	watermarkName  = "synced"
	watermarkDelay = 20 * time.Millisecond
)

type watermark struct {
	generation uint64
	end        int64
}

// readWatermark returns the zero watermark, which covers nothing, if there is no valid one.
func (j *Journal) readWatermark() watermark {
	data, _ := disk.ReadFile(j.fs, filepath.Join(j.dir, watermarkName))
	if b, ok := checked(data, 0); ok && len(b) == 16 {
		return watermark{le.Uint64(b), int64(le.Uint64(b[8:]))}
	}
	return watermark{}
}

func (w watermark) covers(segment *file, offset int64) bool {
	return w.generation == segment.generation && offset < w.end
}

// openWatermark does without one on a full disk.
func (j *Journal) openWatermark() error {
	switch file, err := j.fs.Open(filepath.Join(j.dir, watermarkName), disk.Create); {
	case err == nil:
		j.watermarkFile = file
	case !disk.IsFull(err):
		return err
	}
	return nil
}

// writeWatermark ignores errors, which only leave the watermark too low.
func (j *Journal) writeWatermark(w watermark) {
	if j.watermarkFile != nil && w.end > 0 {
		b := le.AppendUint64(le.AppendUint64(make([]byte, 0, 16+checksumSize), w.generation), uint64(w.end))
		_, _ = j.watermarkFile.WriteAt(le.AppendUint32(b, checksum(0, b)), 0)
	}
}

// raiseWatermark follows a synced write. Only a node that is alone depends on it, and so waits for it.
func (j *Journal) raiseWatermark(w watermark) {
	if j.options.Alone {
		j.writeWatermark(w)
	} else {
		wake(j.wakeWatermark)
	}
}

func (j *Journal) runWatermark() {
	for {
		select {
		case <-j.stop:
			return
		case <-j.wakeWatermark:
		}
		time.Sleep(watermarkDelay)
		var w watermark
		j.mu.Lock()
		if j.tail != nil {
			w = watermark{j.tail.generation, j.tail.end}
		}
		j.mu.Unlock()
		j.writeWatermark(w)
	}
}
