package disk

import (
	"errors"
	"io"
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

// Replace durably gives path new contents. After a crash it has either those or the old ones,
// and path+".tmp" may be left over.
func Replace(fs FS, path string, data []byte) error {
	temporary := path + ".tmp"
	file, err := fs.Open(temporary, Create)
	if err != nil {
		return err
	}
	if err = errors.Join(WriteSynced(file, data, 0), file.Close()); err == nil {
		err = fs.Rename(temporary, path)
	}
	if err != nil {
		_ = fs.Remove(temporary)
		return err
	}
	return fs.SyncDir(filepath.Dir(path))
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
