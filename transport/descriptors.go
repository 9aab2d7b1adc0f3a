package transport

// A node keeps half of its file descriptors, and at most this many, from clients: for the journal,
// the link between nodes, the admin port and the refusals. One that ran out would stop.
const maxKeptDescriptors = 2048

// descriptors shares out a process's limit on open files.
type descriptors int

func (d descriptors) kept() int     { return min(int(d)/2, maxKeptDescriptors) }
func (d descriptors) clients() int  { return int(d) - d.kept() }
func (d descriptors) refusals() int { return min(d.kept()/16, maxRefusing) }

// AdminConnections returns how many connections the limit on open files leaves for the admin port.
func AdminConnections() int { return descriptors(fileLimit()).kept() / 8 * 3 }

// LogLimits warns if the limit on open files allows fewer clients than the settings do.
func (s *Server) LogLimits() {
	if s.cappedByFiles {
		s.logger.Warn("the limit on open files allows fewer clients than max_connections; raise it with ulimit -n or LimitNOFILE",
			"open_files", int(s.files), "clients", s.maxConnections)
	}
}
