package disk

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// ReadFile returns the whole of a file that is known to be small.
func ReadFile(fs FS, path string) ([]byte, error) {
	file, err := fs.Open(path, Read)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(file, 0, size), data)
	return data, err
}

// RemoveAll removes a file, or a directory with all that it holds. It is no error if there is neither.
func RemoveAll(fs FS, path string) error {
	entries, _ := fs.List(path) // A file has none.
	for _, entry := range entries {
		if err := RemoveAll(fs, filepath.Join(path, entry.Name)); err != nil {
			return err
		}
	}
	if err := fs.Remove(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// WriteSynced writes data at offset and syncs the file.
func WriteSynced(file File, data []byte, offset int64) error {
	if _, err := file.WriteAt(data, offset); err != nil {
		return err
	}
	return file.Sync()
}

// SyncEachWrite turns a file opened with Write into one that behaves as if opened with Durable.
func SyncEachWrite(file File) File { return syncingFile{file} }

type syncingFile struct{ File }

func (f syncingFile) WriteAt(data []byte, offset int64) (int, error) {
	if err := WriteSynced(f.File, data, offset); err != nil {
		return 0, err
	}
	return len(data), nil
}
