package memdisk

import (
	"bytes"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/ferrymq/ferry/cluster/host"
)

type file struct {
	mount  *Mount
	path   string
	mode   host.Mode
	inode  *inode
	closed bool
}

func (f *file) look(op string, run func()) error {
	return f.mount.look(op, f.path, func(*Disk) error {
		if f.closed {
			return fs.ErrClosed
		}
		run()
		return nil
	})
}

// change runs an operation after which the file takes at least size bytes.
func (f *file) change(op string, size int64, run func()) error {
	return f.mount.change(op, f.path, func(d *Disk) error {
		if f.closed || f.mode == host.Read {
			return syscall.EBADF
		}
		err := d.makeRoom(f.inode, size)
		if err == nil {
			run()
		}
		return err
	})
}

func (f *file) ReadAt(b []byte, offset int64) (n int, err error) {
	err = f.look("read", func() { n = copy(b, f.inode.data[min(int(offset), len(f.inode.data)):]) })
	if err == nil && n < len(b) {
		err = io.EOF
	}
	return n, err
}

func (f *file) WriteAt(b []byte, offset int64) (int, error) {
	err := f.change("write", offset+int64(len(b)), func() { f.inode.write(b, int(offset)) })
	if err == nil && f.mode == host.Durable {
		err = f.Sync()
	}
	if err != nil {
		return 0, err
	}
	return len(b), nil
}

func (f *file) Truncate(size int64) error {
	return f.change("truncate", size, func() { f.inode.truncate(int(size)) })
}

func (f *file) Reserve(size int64) error {
	return f.change("reserve", size, func() { f.inode.reserved = size })
}

func (f *file) Size() (size int64, err error) {
	err = f.look("stat", func() { size = int64(len(f.inode.data)) })
	return size, err
}

func (f *file) Sync() error           { return f.mount.sync(f.path, func(*Disk) { f.inode.sync() }) }
func (f *file) Close() error          { return f.look("close", func() { f.closed = true }) }
func (f *file) Prefetch(int64, int64) {}
func (f *file) Evict(int64, int64)    {}

// Medium stands in for the stable store's database. It keeps that one's promise: a write is there whole, or not at all.
func (m *Mount) Medium() host.Medium { return medium{m} }

type medium struct{ *Mount }

func (m medium) Read(path string) (value []byte, err error) {
	err = m.look("read", path, func(d *Disk) error {
		if d.files[path] == nil {
			return syscall.ENOENT
		}
		value = bytes.Clone(d.files[path].data)
		return nil
	})
	return value, err
}

func (m medium) Replace(path string, value []byte) error {
	if err := m.sync(path, func(d *Disk) { d.rename(nameChange{path: newInode(value)}) }); err != nil {
		return err
	}
	return m.SyncDir(filepath.Dir(path))
}

func (m medium) Open(path string) (host.Value, error) {
	opened, err := m.Mount.Open(path, host.Durable)
	if err != nil {
		return nil, err
	}
	return valueFile{opened.(*file)}, nil
}

type valueFile struct{ *file }

// Write takes two syncs. A process that ends during the second has stored a value without knowing it.
func (f valueFile) Write(value []byte) error {
	if err := f.mount.sync(f.path, func(*Disk) { *f.inode = *newInode(value) }); err != nil {
		return err
	}
	return f.Sync()
}
