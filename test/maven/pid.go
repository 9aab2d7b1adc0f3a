package maven

// PID returns the id of the latest process.
func (b *Broker) PID() int { return b.cmd.Process.Pid }
