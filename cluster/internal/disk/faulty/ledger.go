package faulty

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A ledger's files are numbered in the order of their making. Each is written before the change that
// it undoes, so the process may be killed at any point.
const (
	inodeSuffix = ".inode" // a hard link to a file that is open or unsynced, whatever its name is now
	undoSuffix  = ".undo"  // what that file's unsynced changes destroyed
	namesSuffix = ".names" // an unsynced change to a directory
	oldSuffix   = ".old"   // a hard link to a file that such a change unlinked
)

type ledger struct {
	dir     string
	number  int
	inodes  []*inode
	changes []nameChange // oldest first
}

func openLedger(dir string) (*ledger, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	l := &ledger{dir: dir}
	for i := 0; err == nil && i < len(entries); i++ {
		name, suffix := entries[i].Name(), filepath.Ext(entries[i].Name())
		number, _ := strconv.Atoi(strings.TrimSuffix(name, suffix))
		l.number = max(l.number, number)
		switch path := filepath.Join(dir, name); suffix {
		case inodeSuffix:
			err = l.loadInode(path)
		case namesSuffix:
			err = l.loadChange(path)
		}
	}
	return l, err
}

func (l *ledger) newPath(suffix string) string {
	l.number++
	return filepath.Join(l.dir, fmt.Sprintf("%012d%s", l.number, suffix))
}

// inode is a file whose contents are watched.
type inode struct {
	link  string
	info  os.FileInfo
	users int
	log   *os.File // of undo records; open while there are users
	size  int64    // of the log
}

func (n *inode) logPath() string { return strings.TrimSuffix(n.link, inodeSuffix) + undoSuffix }

func (l *ledger) loadInode(link string) (err error) {
	n := &inode{link: link}
	if n.info, err = os.Stat(link); err != nil {
		return err
	}
	undos, err := n.undos()
	for _, u := range undos {
		n.size += int64(undoHeaderSize + len(u.old))
	}
	l.inodes = append(l.inodes, n)
	return err
}

// track starts watching the file at path, for one more user.
func (l *ledger) track(path string) (*inode, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(l.inodes, func(n *inode) bool { return os.SameFile(n.info, info) })
	if i < 0 {
		n := &inode{link: l.newPath(inodeSuffix), info: info}
		if err := os.Link(path, n.link); err != nil {
			return nil, err
		}
		i, l.inodes = len(l.inodes), append(l.inodes, n)
	}
	n := l.inodes[i]
	if n.users == 0 {
		if n.log, err = os.OpenFile(n.logPath(), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
			return nil, err
		}
		err = n.log.Truncate(n.size) // A kill may have left half a record.
	}
	n.users++
	return n, err
}

// untrack leaves the ledger alone after a crash, because it may have a new owner.
func (l *ledger) untrack(n *inode, crashed bool) error {
	if n.users--; n.users > 0 {
		return nil
	}
	if err := n.log.Close(); err != nil || n.size > 0 || crashed {
		return err
	}
	l.inodes = slices.DeleteFunc(l.inodes, func(other *inode) bool { return other == n })
	return errors.Join(os.Remove(n.logPath()), os.Remove(n.link))
}

func (l *ledger) syncPath(path string) error {
	n, err := l.track(path)
	if err != nil {
		return err
	}
	return errors.Join(n.sync(), l.untrack(n, false))
}

// undo is what a write or a truncation replaced.
type undo struct {
	offset, length int64
	size           int64 // of the file before
	truncation     bool
	old            []byte // shorter than length where the file was
}

const undoHeaderSize = 33

func (n *inode) record(u undo) error {
	b := make([]byte, 0, undoHeaderSize+len(u.old))
	for _, field := range []int64{u.offset, u.length, u.size, int64(len(u.old))} {
		b = binary.LittleEndian.AppendUint64(b, uint64(field))
	}
	if b = append(b, 0); u.truncation {
		b[undoHeaderSize-1] = 1
	}
	written, err := n.log.WriteAt(append(b, u.old...), n.size)
	n.size += int64(written)
	return err
}

// sync leaves a byte, which is no record: ext4 flushes a file that was emptied when it is closed.
func (n *inode) sync() error {
	if n.size == 0 {
		return nil
	}
	n.size = 0
	return n.log.Truncate(1)
}

func (n *inode) undos() (undos []undo, err error) {
	b, err := os.ReadFile(n.logPath())
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	for len(b) >= undoHeaderSize {
		field := func(i int) int64 { return int64(binary.LittleEndian.Uint64(b[8*i:])) }
		end := undoHeaderSize + field(3)
		if end > int64(len(b)) {
			break
		}
		undos = append(undos, undo{
			offset: field(0), length: field(1), size: field(2),
			truncation: b[undoHeaderSize-1] == 1, old: b[undoHeaderSize:end],
		})
		b = b[end:]
	}
	return undos, err
}

// nameChange is a creation, removal or renaming, which happens whole or not at all.
type nameChange struct {
	path  string
	Names []oldName `json:"names"`
}

type oldName struct {
	Path string `json:"path"`
	Link string `json:"link"` // to the file that had the name, if any
}

func (l *ledger) loadChange(path string) error {
	b, err := os.ReadFile(path) //nolint:gosec // The ledger's own file.
	if change := (nameChange{path: path}); err == nil && json.Unmarshal(b, &change) == nil {
		l.changes = append(l.changes, change)
	}
	return err
}

// changeNames records what the paths name, and then changes that.
func (l *ledger) changeNames(change func() error, paths ...string) error {
	var c nameChange
	for _, path := range paths {
		path, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		old := oldName{Path: path}
		if info, err := os.Lstat(path); err == nil && info.IsDir() {
			return errors.Join(l.syncNames(path), change())
		} else if err == nil {
			old.Link = l.newPath(oldSuffix)
			if err := os.Link(path, old.Link); err != nil {
				return err
			}
		}
		c.Names = append(c.Names, old)
	}
	c.path = l.newPath(namesSuffix)
	encoded, err := json.Marshal(c)
	if err = errors.Join(err, os.WriteFile(c.path, encoded, 0o600)); err == nil {
		err = change()
	}
	if err != nil {
		_ = c.forget()
		return err
	}
	l.changes = append(l.changes, c)
	return nil
}

func (l *ledger) syncNames(dir string) error {
	dir, err := filepath.Abs(dir)
	l.changes = slices.DeleteFunc(l.changes, func(c nameChange) bool {
		inDir := slices.ContainsFunc(c.Names, func(old oldName) bool { return filepath.Dir(old.Path) == dir })
		if inDir {
			err = errors.Join(err, c.forget())
		}
		return inDir
	})
	return err
}

func (c nameChange) forget() error {
	err := os.Remove(c.path)
	for _, old := range c.Names {
		if old.Link != "" {
			err = errors.Join(err, os.Remove(old.Link))
		}
	}
	return err
}
