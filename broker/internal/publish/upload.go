package publish

import (
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/memory"
)

const (
	// maxUploads bounds the sends that have read some of a spool into memory.
	maxUploads = 16
	// maxUnconfirmedUpload is well below the limit at which other sends wait, so that large ones never hold them up.
	maxUnconfirmedUpload = commit.MaxUnconfirmed / 4
)

// writeLarge deals with a body that is not in memory, or does not fit one record, and returns the part for that record.
// The rest goes before it, a piece at a time, which lets other clients in between and is how consumers will stream it.
func (s *Send) writeLarge(w commit.Waiter, r *route) (head []byte, err error) {
	m, p := s.Message, r.publisher
	fits := len(r.header)+s.bodySize() <= commit.MaxBlobSize
	if !fits && len(r.queues) == 0 && !s.Retain {
		return nil, nil // Only live subscribers get it.
	}
	if p.uploads == nil {
		p.uploads = make(chan struct{}, maxUploads)
	}
	body, headSize := s.Large, min(memory.PieceSize, commit.HeadRoom(r.header))
	if body == nil {
		body = memory.BodyOf(m.Body)
	}
	if fits {
		headSize = body.Size()
	} else {
		s.record.Upload = p.Term.NextStage()
	}
	uploads := p.uploads
	w.Unlocked(func() {
		uploads <- struct{}{}
		if !fits {
			err = s.upload(p.Term, body.From(headSize))
		}
		if head = make([]byte, headSize); err == nil && headSize > 0 {
			err = body.Read(head, 0)
		}
	})
	defer func() { <-uploads }()
	if err != nil && refusal.CodeOf(err) == 0 {
		return nil, refusal.LimitReached.Errorf("%v", err)
	} else if err != nil {
		return nil, err
	}
	if fits {
		m.Body, s.Large = head, nil
	}
	if err := s.admit(w, r); err != nil { // Others may have taken the room, or changed the subscriptions.
		return nil, err
	}
	return head, commit.CheckSend(r.header, r.size()+len(s.record.Identity.Producer))
}

// upload takes the lock itself, for each piece.
func (s *Send) upload(term *commit.Term, rest *memory.Body) error {
	stage, ctx, urgent := s.record.Upload, s.By.Context(), s.Urgent
	return rest.Each(nil, func(piece []byte) error {
		return term.DoAndWait(func(w commit.Waiter) error {
			if err := w.AwaitLog(ctx, maxUnconfirmedUpload); err != nil && !urgent {
				return err
			}
			if term.Ended() {
				return refusal.ErrNotLeader
			}
			term.Record(len(piece)).Part(stage, piece)
			return nil
		})
	})
}

func (s *Send) abortUpload(term *commit.Term) {
	if s.record.Upload != 0 {
		term.Record(0).Abort(s.record.Upload)
	}
}
