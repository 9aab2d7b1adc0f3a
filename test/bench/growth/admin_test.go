//go:build linux

package growth

import (
	"fmt"
	"io"
	"net/http"

	"github.com/ferrymq/ferry/transport/admin/api"
)

// get reads an answer of the leader's admin port, which must have at least so many bytes.
func (r *run) get(path string, least int) error {
	response, err := http.Get("http://" + r.leader.AdminAddress + path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	size, err := io.Copy(io.Discard, response.Body)
	if err != nil || response.StatusCode != http.StatusOK || size < int64(least) {
		return fmt.Errorf("%s: %s with %d bytes: %w", path, response.Status, size, err)
	}
	return nil
}

// adminReads has four operators each view, download and export a message of 64 MiB at once.
func (r *run) adminReads() func() {
	size := r.scaled(64 << 20)
	r.must(sendLarge(r.dial().Conn, "/queue/kept", size))
	page, err := api.NewClient(api.Options{Addresses: []string{r.leader.AdminAddress}}).Browse(r.Context(), api.Query{Destination: "kept"})
	r.must(err)
	query := "?destination=kept&id=" + page.Items[0].ID
	var work []func()
	for range 4 {
		for path, least := range map[string]int{"message": 1, "messages/body": size, "export": size} {
			work = append(work, func() { r.check(r.get("/api/v1/"+path+query, least)) })
		}
	}
	return func() { together(work) }
}
