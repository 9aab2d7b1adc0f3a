package host

import "io"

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
	// and length must be whole blocks, and their memory must start on a block boundary.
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
	// Lock keeps other processes out of dir until the result is closed.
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

// Medium keeps one value in a file, and changes it in a single step.
type Medium interface {
	// Read changes nothing. It fails with fs.ErrNotExist if there is no file.
	Read(path string) ([]byte, error)
	// Replace durably puts a new file in the place of any that is there.
	Replace(path string, value []byte) error
	Open(path string) (Value, error)
	Rename(from, to string) error
}

// Value is an open file of a Medium.
type Value interface {
	// Write durably replaces the value. It needs no more space.
	Write(value []byte) error
	Close() error
}
