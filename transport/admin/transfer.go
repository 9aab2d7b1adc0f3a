package admin

import (
	"encoding/base64"
	"net/http"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/admin/api"
)

const (
	importPath = apiRoot + "import"
	// maxImportSize is enough for a message of the default size limit in base64.
	maxImportSize = 96 << 20
	// maxExportedSize is the size to which a compressed body may grow.
	maxExportedSize = 1 << 30
)

func limitBodies(handler http.Handler) http.Handler {
	usual, large := http.MaxBytesHandler(handler, maxRequestSize), http.MaxBytesHandler(handler, maxImportSize)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == importPath {
			large.ServeHTTP(w, r)
		} else {
			usual.ServeHTTP(w, r)
		}
	})
}

func (s *Server) export(r *request) (any, error) {
	ask, err := r.search()
	if err != nil {
		return nil, err
	}
	left, err := r.truth("history")
	if err != nil {
		return nil, err
	}
	var end api.ExportEnd
	lines := openStream(r)
	write := func(stored *report.Stored) error {
		err := lines.addMessage(stored, r.bodies(maxExportedSize))
		if err == nil {
			end.Exported++
		}
		return err
	}
	if left {
		end.Covers = new(report.Coverage)
		*end.Covers, err = r.admin.History().ExportLeft(r.Context(), ask, write)
	} else {
		err = r.admin.History().ExportWaiting(r.Context(), ask, write)
	}
	if end.Error = errorText(err); end.Exported > 0 {
		s.audit(r, "export", append(auditedSearch(&ask), "messages", end.Exported)...)
	}
	return lines.close(end, err)
}

func (s *Server) importLines(r *request) (any, error) {
	var part api.Import
	if err := r.decode(&part); err != nil {
		return nil, err
	}
	if err := s.config.Memory.CheckJob(bodyCopies * int64(base64.StdEncoding.EncodedLen(min(part.Largest, maxImportSize)))); err != nil {
		return nil, refuse(http.StatusRequestEntityTooLarge, "a message of %d bytes cannot be imported: %v", part.Largest, err)
	}
	for _, name := range part.Destinations {
		if err := r.admin.History().CheckImport(name, part.Largest); err != nil {
			return nil, err
		}
	}
	messages := make([]report.Importing, len(part.Lines))
	for i := range part.Lines {
		m, err := part.Lines[i].Message()
		if err != nil {
			return nil, refuse(http.StatusBadRequest, "message %d: %v", part.First+int64(i)+1, err)
		}
		messages[i] = report.Importing{Message: m, DropDuplicate: part.Lines[i].DropDuplicate}
		// A Java client drops a message whose id it has seen.
		if m.ID != "" && !part.KeepIDs {
			m.Properties.Set(report.OriginalIDProperty, message.String(m.ID))
			m.ID = ""
		}
	}
	sent, err := r.admin.History().Import(r.Context(), part.Key, part.First, messages)
	if err == nil && len(messages) > 0 && part.First == 0 {
		s.audit(r, "import", "destination", messages[0].Message.Destination.String(), "key", part.Key)
	}
	return api.Imported{Sent: sent}, err
}
