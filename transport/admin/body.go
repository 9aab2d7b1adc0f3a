package admin

import (
	"io"
	"net/http"
	"time"

	"github.com/ferrymq/ferry/broker/memory"
)

const (
	// freeBodySize is the size up to which a request needs no leave from the budget, so that operators always get through.
	freeBodySize = 16 << 10
	// bodyCopies is how many times its size a request takes while it is decoded and served.
	bodyCopies   = 4
	overflowWait = stallTimeout / 2
)

// readBody reads a request's body within the budget for input. One that has no room there
// waits on disk, so that a slow client keeps nobody waiting, and is then served alone.
func (s *Server) readBody(r *request) (err error) {
	pool, size := s.config.Memory.Input(), r.ContentLength
	if need := bodyCopies * size; size > freeBodySize && size <= maxRequestSize && pool.TryReserve(need) {
		r.release = func() { pool.Release(need) }
		r.body, err = io.ReadAll(r.Body)
		return err
	}
	if r.body, err = io.ReadAll(io.LimitReader(r.Body, freeBodySize+1)); err != nil || len(r.body) <= freeBodySize {
		return err
	}
	spool := s.config.Memory.NewSpool()
	defer func() { spool.Body().Release() }()
	spool.Add(r.body)
	if _, err := io.Copy(spooling{spool}, r.Body); err != nil {
		return err
	}
	return s.loadAlone(r, spool.Body())
}

func (s *Server) loadAlone(r *request, body *memory.Body) (err error) {
	pool, need := s.config.Memory.Input(), bodyCopies*int64(body.Size())
	if err := s.config.Memory.CheckJob(need); err != nil {
		return refuse(http.StatusRequestEntityTooLarge, "the request is too large: %v", err)
	}
	select {
	case s.overflow <- struct{}{}:
	case <-time.After(overflowWait):
		return refuse(http.StatusServiceUnavailable, "other large requests have taken the memory for this one for %v: try again", overflowWait)
	case <-r.Context().Done():
		return r.Context().Err()
	}
	pool.Count(need)
	r.release = func() {
		pool.Release(need)
		<-s.overflow
	}
	r.body, err = body.Bytes()
	return err
}

func (r *request) releaseBody() {
	if r.release != nil {
		r.release()
	}
}

// spooling leaves a failure for the spool's body to report.
type spooling struct{ *memory.Spool }

func (s spooling) Write(p []byte) (int, error) {
	s.Add(p)
	return len(p), nil
}
