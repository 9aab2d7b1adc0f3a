package transport

import (
	"cmp"

	"github.com/ferrymq/ferry/transport/internal/serve"
)

// limits are the settings for new connections that can change while a Server runs.
type limits struct {
	maxConnections int
	cappedByFiles  bool // the limit on open files has lowered maxConnections
	options        map[*connector]serve.Options
}

// PrepareLimits checks the limits and timeouts of config, and returns what puts them in force for new connections.
// The Server's other settings stay as they are.
func (s *Server) PrepareLimits(config Config) (apply func(), err error) {
	common, err := config.options()
	if err != nil {
		return nil, err
	}
	wanted := cmp.Or(config.MaxConnections, defaultMaxConnections)
	next := &limits{min(wanted, s.files.clients()), s.files.clients() < wanted, map[*connector]serve.Options{}}
	for _, c := range s.connectors {
		parsed, err := parseConnector(c.text, common) // Its own options come first.
		if err != nil {
			return nil, err
		}
		next.options[c] = parsed.options
	}
	return func() { s.reloaded.Store(next) }, nil
}

func (s *Server) limits() limits {
	if reloaded := s.reloaded.Load(); reloaded != nil {
		return *reloaded
	}
	return limits{maxConnections: s.maxConnections, cappedByFiles: s.cappedByFiles}
}

// optionsFor returns the options of a connection that is made now.
func (t *term) optionsFor(c *connector) serve.Options {
	options, reloaded := t.limits().options[c]
	if !reloaded {
		options = c.options
	}
	if options.MaxFrameSize == 0 {
		options.MaxFrameSize = max(serve.DefaultOptions().MaxFrameSize, t.broker.Limits().MaxMessageSize+options.MaxHeaderSize)
	}
	options.MaxHeaderSize = min(options.MaxHeaderSize, options.MaxFrameSize)
	return options
}
