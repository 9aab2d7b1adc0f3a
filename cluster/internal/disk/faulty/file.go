package faulty

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/ferrymq/ferry/cluster/internal/disk"
)

type file struct {
	disk.File
	fs      *FS
	path    string
	aligned bool
	inode   *inode // nil if the file is only read
}

func (f *file) open(mode disk.Mode) (err error) {
	if mode == disk.Read {
		f.File, err = disk.OS.Open(f.path, mode)
		return err
	}
	f.fs.dirs[filepath.Dir(f.path)] = true
	open := func() (err error) {
		f.File, err = disk.OS.Open(f.path, disk.Write)
		return err
	}
	switch _, err = os.Lstat(f.path); {
	case err == nil:
		err = open()
	case mode != disk.Durable:
		err = f.fs.ledger.changeNames(open, f.path)
	}
	if err != nil {
		return err
	}
	if f.inode, err = f.fs.ledger.track(f.path); err == nil && mode == disk.Create {
		err = f.truncate(0)
	}
	if err != nil {
		_ = f.File.Close()
	}
	return err
}

func (f *file) ReadAt(b []byte, offset int64) (int, error) {
	if err := f.fs.do(reading, f.path, func() error { return nil }); err != nil {
		return 0, err
	}
	return f.File.ReadAt(b, offset)
}

func (f *file) WriteAt(b []byte, offset int64) (n int, err error) {
	if f.aligned && (offset%disk.BlockSize != 0 || len(b)%disk.BlockSize != 0) {
		return 0, fmt.Errorf("write %s: %d bytes at %d are not whole blocks", f.path, len(b), offset)
	}
	err = f.fs.do(writing, f.path, func() error {
		if err := f.prepare(offset, offset+int64(len(b)), false); err != nil {
			return err
		}
		n, err = f.File.WriteAt(b, offset)
		return err
	})
	return n, err
}

func (f *file) Truncate(size int64) error {
	return f.fs.do(writing, f.path, func() error { return f.truncate(size) })
}

// Reserve grows the file, because Faults.Capacity counts sizes.
func (f *file) Reserve(size int64) error { return f.Truncate(size) }

func (f *file) truncate(size int64) error {
	if err := f.prepare(size, size, true); err != nil {
		return err
	}
	return f.File.Truncate(size)
}

// prepare finds the room for a change from start to end, and records what it will destroy.
func (f *file) prepare(start, end int64, truncation bool) error {
	if f.inode == nil {
		return &fs.PathError{Op: "write", Path: f.path, Err: syscall.EBADF}
	}
	size, err := f.Size()
	if err != nil {
		return err
	}
	if f.fs.faults.Capacity > 0 && end > size && end-size > f.fs.free() {
		return &fs.PathError{Op: "write", Path: f.path, Err: syscall.ENOSPC}
	}
	if truncation {
		end = max(end, size)
	}
	u := undo{offset: start, length: end - start, size: size, truncation: truncation}
	u.old = make([]byte, max(min(end, size)-start, 0))
	if _, err := f.File.ReadAt(u.old, start); err != nil {
		return err
	}
	return f.inode.record(u)
}

func (f *file) Sync() error {
	return f.fs.do(syncing, f.path, func() error {
		if f.inode != nil {
			return f.inode.sync()
		}
		return f.fs.ledger.syncPath(f.path)
	})
}

func (f *file) Close() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	err := f.File.Close()
	if err == nil && f.inode != nil {
		err = errors.Join(err, f.fs.ledger.untrack(f.inode, f.fs.crashed))
	}
	return err
}
