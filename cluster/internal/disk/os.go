package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// OS is the real file system.
var OS FS = osFS{}

// LockName is the file that Lock leaves in a directory.
const LockName = "lock"

// Message bodies are nobody else's business.
const (
	filePermissions = 0o600
	dirPermissions  = 0o700
)

type osFS struct{}

func (osFS) Open(path string, mode Mode) (File, error) {
	switch mode {
	case Read:
		return openFile(path, os.O_RDONLY)
	case Write:
		return openFile(path, os.O_RDWR|os.O_CREATE)
	case Create:
		return openFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
	case Durable:
		if file, ok := openDirect(path); ok {
			return file, nil
		}
		file, err := openFile(path, os.O_RDWR)
		if err != nil {
			return nil, err
		}
		return SyncEachWrite(file), nil
	}
	return nil, fmt.Errorf("open %s: unknown mode %d", path, mode)
}

func openFile(path string, flags int) (File, error) {
	file, err := os.OpenFile(path, flags, filePermissions) //nolint:gosec // The operator chooses the data directory.
	if err != nil {
		return nil, err
	}
	return osFile{file}, nil
}

func (osFS) Remove(path string) error     { return os.Remove(path) }
func (osFS) Rename(from, to string) error { return os.Rename(from, to) }

func (o osFS) MakeDir(dir string) error {
	dir = filepath.Clean(dir)
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	parent := filepath.Dir(dir)
	if parent != dir {
		if err := o.MakeDir(parent); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, dirPermissions); err != nil {
		return err
	}
	return o.SyncDir(parent)
}

func (osFS) List(dir string) ([]Info, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	infos := make([]Info, 0, len(entries))
	for _, entry := range entries {
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		infos = append(infos, Info{Name: entry.Name(), Size: info.Size(), IsDir: entry.IsDir()})
	}
	return infos, nil
}

func (osFS) Lock(dir string) (io.Closer, error) {
	file, err := os.OpenFile(filepath.Join(dir, LockName), os.O_RDWR|os.O_CREATE, filePermissions) //nolint:gosec // As in openFile.
	if err != nil {
		return nil, err
	}
	if err := lockFile(file); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

type osFile struct{ *os.File }

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
