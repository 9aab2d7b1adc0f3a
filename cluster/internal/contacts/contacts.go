// Package contacts remembers where clients and operators reach each member, so that a node that restarts
// still knows that of a member which is down. It is only a hint: a lost or torn file counts as empty.
package contacts

import (
	"bytes"
	"encoding/json"
	"errors"
	"path/filepath"
	"sync/atomic"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/roster"
)

const fileName = "contacts.json"

// Contact is the addresses that a member last gave.
type Contact struct {
	ClientURLs   []string `json:"clientUrls"`
	AdminAddress string   `json:"adminAddress"`
}

// Book has the Contact of each other member, by its id.
type Book struct {
	files disk.FS
	path  string
	saved []byte
	known atomic.Pointer[map[string]Contact]
}

// Open reads the Book of a data directory.
func Open(files disk.FS, dir string) *Book {
	b, known := &Book{files: files, path: filepath.Join(dir, fileName)}, map[string]Contact{}
	if text, err := disk.ReadFile(files, b.path); err == nil && json.Unmarshal(text, &known) == nil {
		b.saved = text
	}
	b.known.Store(&known)
	return b
}

// Complete gives the profile of a member that has not been heard from the addresses that it last had.
func (b *Book) Complete(id string, profile *roster.Profile) {
	if contact := (*b.known.Load())[id]; profile.ID == "" {
		profile.ClientURLs, profile.AdminAddress = contact.ClientURLs, contact.AdminAddress
	}
}

// Update takes in what the members now say, and stores it if that is news. Only one goroutine may call it.
func (b *Book) Update(self string, members membership.Members, view roster.View) error {
	known := map[string]Contact{}
	for _, m := range members {
		profile := view.Of(m.ID).Profile
		if b.Complete(m.ID, &profile); m.ID != self && (profile.AdminAddress != "" || len(profile.ClientURLs) > 0) {
			known[m.ID] = Contact{profile.ClientURLs, profile.AdminAddress}
		}
	}
	text, err := json.Marshal(known)
	if err != nil || len(known) == 0 || bytes.Equal(text, b.saved) {
		return err
	}
	b.known.Store(&known)
	b.saved = text // A disk that is full is not tried again for the same news.
	file, err := b.files.Open(b.path+".tmp", disk.Create)
	if err != nil {
		return err
	}
	if err := errors.Join(disk.WriteSynced(file, text, 0), file.Close()); err != nil {
		return err
	}
	return b.files.Rename(b.path+".tmp", b.path)
}
