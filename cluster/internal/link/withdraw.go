package link

import "github.com/ferrymq/ferry/cluster/internal/iolock"

// handler serves the connections of one kind, until it is withdrawn.
type handler struct {
	serve func(*Conn)

	running   iolock.Mutex // held shared by each call
	withdrawn bool
}

func (h *handler) run(conn *Conn) {
	h.running.RLock()
	defer h.running.RUnlock()
	if !h.withdrawn {
		h.serve(conn)
	}
}

// Withdraw undoes Handle. It closes the connections of that kind, and waits until the handler has returned from all.
func (e *Endpoint) Withdraw(kind Kind) {
	e.mu.Lock()
	h := e.handlers[kind]
	delete(e.handlers, kind)
	e.mu.Unlock()
	if e.Sever(kind); h != nil {
		h.running.Lock()
		defer h.running.Unlock()
		h.withdrawn = true
	}
}

// SetGeneration sets the generation of its cluster that the node belongs to. Members talk only within one.
func (e *Endpoint) SetGeneration(generation int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.self.Generation = generation
}

// Membership returns the cluster and the generation that the node says it is in.
func (e *Endpoint) Membership() (cluster string, generation int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.self.Cluster, e.self.Generation
}
