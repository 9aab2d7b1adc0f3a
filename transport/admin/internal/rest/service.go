package rest

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	maxKept  = 1000
	keptIdle = 30 * time.Minute
)

// Service takes messages for requests. It keeps the topic subscriptions of named clients between their
// requests. A queue needs none: its messages wait, and are not hoarded for a client that may never ask again.
type Service struct {
	mu   sync.Mutex
	kept map[keptKey]*keptReceiver
}

type keptKey struct {
	user, clientID, selector string
	topic                    message.Destination
}

type keptReceiver struct {
	*receiver
	idle *time.Timer
}

// Caller is who makes a request.
type Caller struct {
	User        string
	Credentials access.Credentials
}

// Receive answers a GET or a DELETE. The message is acknowledged once it has been written, and
// before the answer ends, so a caller whose answer breaks off must expect it again.
func (s *Service) Receive(ctx context.Context, w http.ResponseWriter, b *broker.Broker, caller Caller, r *Request) error {
	destination, err := r.destination()
	if err != nil {
		return err
	}
	wait, err := r.wait()
	if err != nil {
		return err
	}
	key := keptKey{caller.User, r.parameters.Get("clientId"), r.selector, destination}
	keeps := key.clientID != "" && destination.Kind.IsTopic() && !r.flag("oneShot")
	from, err := s.borrow(key, keeps)
	if from == nil && err == nil {
		client := broker.Client{RemoteAddress: caller.Credentials.RemoteAddress, Credentials: caller.Credentials, Streams: true}
		from, err = openReceiver(ctx, b, client, broker.Subscription{Destination: destination, Selector: r.selector})
	}
	if err != nil {
		return err
	}
	a, err := from.next(ctx, wait)
	if err == nil && a.message != nil {
		err = deliver(ctx, w, from, a, r, b.Memory())
	} else if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	if keeps && err == nil {
		s.keep(key, from)
	} else {
		from.close(a.tag)
	}
	return err
}

func deliver(ctx context.Context, w http.ResponseWriter, from *receiver, a arrival, r *Request, budget *memory.Budget) error {
	defer a.large.Release()
	if err := writeMessage(w, a, r, budget); err != nil {
		return err
	}
	if err := http.NewResponseController(w).Flush(); err != nil {
		return err
	}
	if err := from.consumer.Ack(broker.One(a.tag), nil); err != nil {
		return err
	}
	return from.session.Sync(ctx)
}

// borrow takes out the receiver that is kept under key, if there is one.
func (s *Service) borrow(key keptKey, keeps bool) (*receiver, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if k := s.kept[key]; k != nil {
		delete(s.kept, key)
		if k.idle.Stop(); !k.hasEnded() {
			return k.receiver, nil
		}
	}
	if keeps && len(s.kept) >= maxKept {
		return nil, &broker.Error{Code: broker.LimitReached, Text: fmt.Sprintf("the limit of %d subscriptions by clientId is reached; add oneShot=true, or unsubscribe some", maxKept)}
	}
	return nil, nil
}

func (s *Service) keep(key keptKey, r *receiver) {
	s.drop(func(other keptKey, k *keptReceiver) bool { return other == key || k.hasEnded() })
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kept == nil {
		s.kept = map[keptKey]*keptReceiver{}
	}
	if s.kept[key] != nil { // Another request of that client has just ended too.
		r.close(0)
		return
	}
	s.kept[key] = &keptReceiver{r, time.AfterFunc(keptIdle, func() {
		s.drop(func(_ keptKey, k *keptReceiver) bool { return k.receiver == r })
	})}
}

// Unsubscribe ends the subscriptions of the client that a request names.
func (s *Service) Unsubscribe(caller Caller, r *Request) {
	s.drop(func(key keptKey, _ *keptReceiver) bool {
		return key.user == caller.User && key.clientID == r.parameters.Get("clientId")
	})
}

// Close ends all subscriptions.
func (s *Service) Close() { s.drop(func(keptKey, *keptReceiver) bool { return true }) }

func (s *Service) drop(unwanted func(keptKey, *keptReceiver) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, k := range s.kept {
		if unwanted(key, k) {
			delete(s.kept, key)
			k.idle.Stop()
			k.close(0)
		}
	}
}
