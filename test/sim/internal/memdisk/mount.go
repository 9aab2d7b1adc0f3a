package memdisk

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/ferrymq/ferry/cluster/host"
)

var errEnded = errors.New("the process has ended")

// Mount is one process's access to a disk. It is a host.FS.
type Mount struct {
	disk   *Disk
	watch  func(path string)
	closed bool
}

// Mount calls watch before each change or sync that the process makes. That may close the mount, in place of the change.
func (d *Disk) Mount(watch func(path string)) *Mount { return &Mount{disk: d, watch: watch} }

// Close does what the end of the process would: nothing more is written, and a sync under way has no effect.
func (m *Mount) Close() {
	m.disk.mu.Lock()
	defer m.disk.mu.Unlock()
	m.closed = true
	m.disk.changed.Broadcast()
}

// look runs an operation under the disk's lock.
func (m *Mount) look(op, path string, run func(*Disk) error) error {
	m.disk.mu.Lock()
	defer m.disk.mu.Unlock()
	err := errEnded
	if !m.closed {
		err = run(m.disk)
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: path, Err: err}
	}
	return nil
}

func (m *Mount) change(op, path string, run func(*Disk) error) error {
	m.watch(path)
	return m.look(op, path, run)
}

func (m *Mount) sync(path string, persist func(*Disk)) error {
	m.watch(path)
	m.disk.awaitSync()
	return m.look("sync", path, func(d *Disk) error {
		for d.faults.HangSyncs && !m.closed {
			d.changed.Wait()
		}
		switch {
		case m.closed:
			return errEnded
		case d.faults.FailSyncs && strings.HasSuffix(path, d.faults.Suffix):
			return syscall.EIO
		}
		persist(d)
		return nil
	})
}

// Open implements host.FS.
func (m *Mount) Open(path string, mode host.Mode) (host.File, error) {
	f, creates := &file{mount: m, path: path, mode: mode}, mode == host.Write || mode == host.Create
	if creates {
		m.watch(path)
	}
	err := m.look("open", path, func(d *Disk) error {
		switch f.inode = d.files[path]; {
		case f.inode == nil && (!creates || !d.dirs[filepath.Dir(path)]):
			return syscall.ENOENT
		case f.inode == nil:
			f.inode = new(inode)
			d.rename(nameChange{path: f.inode})
		case mode == host.Create:
			f.inode.truncate(0)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Remove implements host.FS.
func (m *Mount) Remove(path string) error {
	return m.change("remove", path, func(d *Disk) error {
		switch {
		case d.files[path] != nil:
			d.rename(nameChange{path: nil})
		case !d.dirs[path]:
			return syscall.ENOENT
		case len(d.list(path)) > 0:
			return syscall.ENOTEMPTY
		default:
			d.syncNames(path)
			delete(d.dirs, path)
		}
		return nil
	})
}

// Rename implements host.FS, for files.
func (m *Mount) Rename(from, to string) error {
	return m.change("rename", from, func(d *Disk) error {
		if d.files[from] == nil || !d.dirs[filepath.Dir(to)] {
			return syscall.ENOENT
		}
		d.rename(nameChange{from: nil, to: d.files[from]})
		return nil
	})
}

// MakeDir implements host.FS.
func (m *Mount) MakeDir(dir string) error {
	return m.look("mkdir", dir, func(d *Disk) error {
		d.makeDir(dir)
		return nil
	})
}

func (d *Disk) makeDir(dir string) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		d.dirs[dir] = true
	}
}

// SyncDir implements host.FS.
func (m *Mount) SyncDir(dir string) error { return m.sync(dir, func(d *Disk) { d.syncNames(dir) }) }

// List implements host.FS.
func (m *Mount) List(dir string) (infos []host.Info, err error) {
	err = m.look("list", dir, func(d *Disk) error {
		if infos = d.list(dir); !d.dirs[dir] {
			return syscall.ENOENT
		}
		return nil
	})
	return infos, err
}

func (d *Disk) list(dir string) (infos []host.Info) {
	for path, n := range d.files {
		if filepath.Dir(path) == dir {
			infos = append(infos, host.Info{Name: filepath.Base(path), Size: int64(len(n.data))})
		}
	}
	for path := range d.dirs {
		if filepath.Dir(path) == dir {
			infos = append(infos, host.Info{Name: filepath.Base(path), IsDir: true})
		}
	}
	slices.SortFunc(infos, func(a, b host.Info) int { return cmp.Compare(a.Name, b.Name) })
	return infos
}

// Lock implements host.FS. There is never a second process to keep out.
func (m *Mount) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

// Space implements host.FS.
func (m *Mount) Space(dir string) (space host.Space, err error) {
	err = m.look("statfs", dir, func(d *Disk) error {
		space = d.space()
		return nil
	})
	return space, err
}

func (d *Disk) space() host.Space {
	total := cmp.Or(d.faults.Capacity, defaultCapacity)
	return host.Space{Free: max(total-d.used(), 0), Total: total}
}

// makeRoom fails unless the file can grow to that size.
func (d *Disk) makeRoom(n *inode, size int64) error {
	if d.faults.Capacity != 0 && size-n.footprint() > d.space().Free {
		return syscall.ENOSPC
	}
	return nil
}
