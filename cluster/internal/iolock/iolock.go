// Package iolock has the lock for whatever waits for a disk or a network while it is held.
//
// Virtual time stands still while a goroutine waits for a sync.Mutex. So in the simulation a holder that waits for a
// slow disk would never get it. Time does pass for those who wait on a sync.Cond, as they do here.
package iolock

import "sync"

// Mutex is a sync.RWMutex that serves in the order of asking. Its zero value is unlocked.
type Mutex struct {
	mu            sync.Mutex
	changed       sync.Cond
	next, serving uint64 // tickets
	readers       int
}

// Lock waits until nobody else holds the lock.
func (m *Mutex) Lock() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.queue(); m.readers > 0; {
		m.wait()
	}
}

// TryLock locks, unless it would have to wait.
func (m *Mutex) TryLock() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	free := m.next == m.serving && m.readers == 0
	if free {
		m.next++
	}
	return free
}

// Unlock undoes Lock.
func (m *Mutex) Unlock() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.serveNext()
}

// RLock shares the lock with other readers.
func (m *Mutex) RLock() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.queue()
	m.readers++
	m.serveNext()
}

// TryRLock is RLock, unless it would have to wait.
func (m *Mutex) TryRLock() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	free := m.next == m.serving
	if free {
		m.readers++
	}
	return free
}

// RUnlock undoes RLock.
func (m *Mutex) RUnlock() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.readers--; m.readers == 0 {
		m.changed.Broadcast()
	}
}

// queue takes a ticket, and waits for its turn.
func (m *Mutex) queue() {
	ticket := m.next
	for m.next++; m.serving != ticket; {
		m.wait()
	}
}

func (m *Mutex) serveNext() {
	m.serving++
	m.changed.Broadcast()
}

func (m *Mutex) wait() {
	if m.changed.L == nil {
		m.changed.L = &m.mu
	}
	m.changed.Wait()
}
