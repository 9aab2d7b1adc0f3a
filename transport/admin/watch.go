package admin

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/transport/admin/internal/health"
)

const watchInterval = time.Second

// watch is what a node has found out about itself and, while it leads, about the other members.
type watch struct {
	stop    context.CancelFunc
	running sync.WaitGroup
	trends  health.Node // belongs to the goroutine that looks

	mu         sync.Mutex
	conditions []func() []report.Problem
	panels     []func(*access.User) *report.Panel
	settings   *report.Settings
	own        selfReport
	members    map[string]memberReport // by name
}

// selfReport is what a node tells the leader about itself.
type selfReport struct {
	Problems []report.Problem
	// SettingsSum spares the leader from fetching settings that it knows.
	SettingsSum string
}

// Watch adds a condition. It is called each second on every node, and must not wait. The problems that
// it returns are listed in the status, the console and the metrics, whichever node has them.
func (s *Server) Watch(condition func() []report.Problem) {
	s.watch.mu.Lock()
	defer s.watch.mu.Unlock()
	s.watch.conditions = append(s.watch.conditions, condition)
}

// Show adds a table to the status and the console. It is asked for on the leader, if there is one, and may be nil.
func (s *Server) Show(panel func(*access.User) *report.Panel) {
	s.watch.mu.Lock()
	defer s.watch.mu.Unlock()
	s.watch.panels = append(s.watch.panels, panel)
}

// SetSettings tells the Server of the node's settings, at its start and after each attempt to reload them.
func (s *Server) SetSettings(settings report.Settings) {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", settings.Values)) // Maps are printed in the order of their keys.
	s.watch.mu.Lock()
	defer s.watch.mu.Unlock()
	s.watch.settings, s.watch.own.SettingsSum = &settings, fmt.Sprintf("%x", sum)
}

func (s *Server) startWatching() {
	ctx, stop := context.WithCancel(context.Background())
	s.watch.stop = stop
	// Each has a goroutine of its own, so that a silent member delays nothing else.
	for _, look := range []func(context.Context){s.lookAtSelf, s.askMembers, s.sample, s.copyCharts} {
		s.watch.running.Go(func() {
			for look(ctx); pause(ctx, watchInterval); {
				look(ctx)
			}
		})
	}
}

func (w *watch) end() {
	w.stop()
	w.running.Wait()
}

func (s *Server) lookAtSelf(context.Context) {
	w := &s.watch
	w.mu.Lock()
	conditions, settings := w.conditions, w.settings
	w.mu.Unlock()
	problems := w.trends.Observe(health.Reading{
		At: time.Now(), Status: s.node.Status(), FailedLogins: s.config.Access.FailedLogins(),
		CertificateEnd: s.certificateEnd(), Settings: settings,
	})
	for _, condition := range conditions {
		problems = append(problems, condition()...)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.own.Problems = problems
}

func (s *Server) certificateEnd() time.Time {
	if s.config.CertificateEnd == nil {
		return time.Time{}
	}
	return s.config.CertificateEnd()
}

func (w *watch) report() (selfReport, report.Settings) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.settings == nil {
		return w.own, report.Settings{}
	}
	return w.own, *w.settings
}

func (w *watch) panelsFor(user *access.User) (panels []report.Panel) {
	w.mu.Lock()
	sources := slices.Clone(w.panels)
	w.mu.Unlock()
	for _, source := range sources {
		if panel := source(user); panel != nil {
			panels = append(panels, *panel)
		}
	}
	return panels
}
