// Package disk is the one interface through which a node touches its files,
// so that tests can put a disk that loses, tears and delays writes in its place.
package disk

import (
	"errors"
	"io"
	"unsafe"
)

// BlockSize is the unit of a Durable write. A torn write harms only the blocks that it covers.
const BlockSize = 4096

// ErrLocked means that another process holds a directory.
var ErrLocked = errors.New("in use by another process")

// Mode says how to open a file.
type Mode int

// The ways to open a file.
const (
	// Read opens an existing file for reading.
	Read Mode = iota
	// Write opens a file for reading and writing, and creates it if it is missing.
	Write
	// Create is Write, but empties the file.
	Create
	// Durable opens an existing file for writes that are synced when they return. Their offset
	// and length must be multiples of BlockSize, and their memory must come from Blocks.
	Durable
)

// FS is a file system. Making, renaming or removing a name is durable only after SyncDir.
type FS interface {
	Open(path string, mode Mode) (File, error)
	// Remove removes a file or an empty directory.
	Remove(path string) error
	// Rename replaces to, if it exists, in one step.
	Rename(from, to string) error
	// MakeDir makes a directory and its missing parents, durably.
	MakeDir(dir string) error
	SyncDir(dir string) error
	// List returns what dir holds, sorted by name.
	List(dir string) ([]Info, error)
	// Lock keeps other processes out of dir until the result is closed, or fails with ErrLocked.
	Lock(dir string) (io.Closer, error)
	// Space describes the volume that holds dir.
	Space(dir string) (Space, error)
}

// File is an open file, safe for concurrent use. Its contents and size are durable only after Sync.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Sync() error
	Size() (int64, error)
	Truncate(size int64) error
	// Reserve takes size bytes of the volume for an empty file without writing them, if the system can.
	Reserve(size int64) error
	// Prefetch hints that a stretch is about to be read.
	Prefetch(offset, length int64)
	// Evict hints that a stretch should leave the page cache.
	Evict(offset, length int64)
}

// Info describes one name in a directory.
type Info struct {
	Name  string
	Size  int64
	IsDir bool
}

// Space is a volume's size and what this process may still use of it, in bytes.
type Space struct{ Free, Total int64 }

// Blocks returns size zero bytes that start on a block boundary in memory.
func Blocks(size int) []byte {
	buffer := make([]byte, size+BlockSize)
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(buffer))) % BlockSize) //nolint:gosec // Only the address is read.
	return buffer[skip : skip+size : skip+size]
}
