package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// openDirect opens a file for writes that bypass the page cache and sync in the same system call.
// Some file systems accept the flag and refuse only the I/O, so it tries a read.
func openDirect(path string) (File, bool) {
	file, err := openFile(path, os.O_RDWR|unix.O_DIRECT|unix.O_DSYNC)
	if err != nil {
		return nil, false
	}
	if _, err := file.ReadAt(Blocks(BlockSize), 0); err != nil {
		_ = file.Close()
		return nil, false
	}
	return file, true
}

// Sync skips the time stamps, which would cost a second write.
func (f osFile) Sync() error {
	err := f.control(unix.Fdatasync)
	for errors.Is(err, unix.EINTR) {
		err = f.control(unix.Fdatasync)
	}
	if err != nil {
		return &os.PathError{Op: "sync", Path: f.Name(), Err: err}
	}
	return nil
}

func (f osFile) Reserve(size int64) error {
	return f.control(func(fd int) error { return unix.Fallocate(fd, unix.FALLOC_FL_KEEP_SIZE, 0, size) })
}

func (f osFile) Prefetch(offset, length int64) { f.advise(offset, length, unix.FADV_WILLNEED) }
func (f osFile) Evict(offset, length int64)    { f.advise(offset, length, unix.FADV_DONTNEED) }

func (f osFile) advise(offset, length int64, advice int) {
	_ = f.control(func(fd int) error { return unix.Fadvise(fd, offset, length, advice) })
}

func (f osFile) control(call func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) { err = call(int(fd)) }); closed != nil {
		return closed
	}
	return err
}
