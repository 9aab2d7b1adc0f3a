package admin

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/ferrymq/ferry/transport/admin/api"
)

// pulse is how long a streamed answer may be silent before a blank line shows that the work goes on.
const pulse = 5 * time.Second

// stream is an answer with a JSON text on each line. It begins with its first line or pulse.
type stream struct {
	mu      sync.Mutex
	answer  *answer
	encoder *json.Encoder
	stop    func()
}

// openStream is followed by close.
func openStream(r *request) *stream {
	s := &stream{answer: r.answer, encoder: json.NewEncoder(r.answer)}
	s.encoder.SetEscapeHTML(false)
	ctx, cancel := context.WithCancel(r.Context())
	var pulsing sync.WaitGroup
	pulsing.Go(func() {
		for pause(ctx, pulse) {
			_ = s.write(true, func() error { _, err := s.answer.Write([]byte("\n")); return err }) // A failure ends the request's context.
		}
	})
	s.stop = func() {
		cancel()
		pulsing.Wait()
	}
	return s
}

func (s *stream) write(flush bool, write func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.answer.begun {
		s.answer.Header().Set("Content-Type", api.ProgressType)
	}
	if flush {
		defer s.answer.flush()
	}
	return write()
}

// add writes a line, which may wait for more.
func (s *stream) add(value any) error {
	return s.write(false, func() error { return s.encoder.Encode(value) })
}

// send writes a line at once.
func (s *stream) send(value any) error {
	return s.write(true, func() error { return s.encoder.Encode(value) })
}

// close ends the answer with a last line, which tells of a failure too, unless it has not begun and can still be a refusal.
func (s *stream) close(last any, failure error) (any, error) {
	if s.stop(); failure != nil && !s.answer.begun {
		return nil, failure
	}
	return nil, s.send(last)
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
