package report

// SQL is how far the SQL store is behind the leader. Its counters begin when the node starts.
type SQL struct {
	Mode string `json:"mode"` // "behind" or "sync"
	// Error says why the last checkpoint failed, and is empty if it did not.
	Error string `json:"error,omitempty"`
	// LagSeconds is the age of the state that the tables hold, and zero if nothing has changed since.
	LagSeconds  float64 `json:"lagSeconds"`
	Checkpoints uint64  `json:"checkpoints"`
	Failures    uint64  `json:"failures"`
	Inserted    uint64  `json:"inserted"` // rows of messages
	Deleted     uint64  `json:"deleted"`
	Omitted     Omitted `json:"omitted"`
}

// Omitted counts what a checkpoint left out because the tables cannot carry it.
type Omitted struct {
	Scheduled int `json:"scheduled"` // messages that are not yet due
	Retained  int `json:"retained"`
	// Subscriptions are MQTT's, and those whose name or selector does not fit its column.
	Subscriptions int `json:"subscriptions"`
	// Messages are those of such subscriptions or queues, and those that do not fit a row.
	Messages int `json:"messages"`
	// Acknowledgements are those of durable subscribers in prepared XA branches.
	Acknowledgements int `json:"acknowledgements"`
	// NonPersistent are the messages that were not sent as persistent, unless the store is set to keep them.
	NonPersistent int `json:"nonPersistent"`
}
