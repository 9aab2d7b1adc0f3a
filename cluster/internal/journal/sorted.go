package journal

import "github.com/ferrymq/ferry/fsm"

// Sorted visits all the blobs in address order and without repeats, at most batchSize bytes
// at a time and in bounded memory. A batch is valid only during the call.
func (blobs Blobs) Sorted(batchSize int64, visit func([]fsm.Blob) error) error {
	return blobs.inOrder(func(fsm.Blob) bool { return true }, batchSize, visit)
}
