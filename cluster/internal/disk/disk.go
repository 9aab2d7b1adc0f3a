// Package disk is the one interface through which a node touches its files,
// so that tests can put a disk that loses, tears and delays writes in its place.
package disk

import (
	"errors"
	"unsafe"

	"github.com/ferrymq/ferry/cluster/host"
)

// BlockSize is the unit of a Durable write. A torn write harms only the blocks that it covers.
const BlockSize = 4096

// ErrLocked means that another process holds a directory.
var ErrLocked = errors.New("in use by another process")

// Package host declares the interface, so that the simulation can supply a disk.
type (
	FS    = host.FS
	File  = host.File
	Info  = host.Info
	Space = host.Space
	Mode  = host.Mode
)

// The ways to open a file. The memory for a Durable write must come from Blocks.
const (
	Read    = host.Read
	Write   = host.Write
	Create  = host.Create
	Durable = host.Durable
)

// Blocks returns size zero bytes that start on a block boundary in memory.
func Blocks(size int) []byte {
	buffer := make([]byte, size+BlockSize)
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(buffer))) % BlockSize) //nolint:gosec // Only the address is read.
	return buffer[skip : skip+size : skip+size]
}
