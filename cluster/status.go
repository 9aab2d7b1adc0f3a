package cluster

import "time"

// Role is what a node is doing in its cluster.
type Role string

// The roles of a node.
const (
	RoleForming    Role = "forming" // looking for a cluster to join or to found
	RoleLearner    Role = "learner" // a newcomer that does not vote until it has caught up
	RoleHealing    Role = "healing" // may lack something it once confirmed, so neither votes nor leads
	RoleFollower   Role = "follower"
	RoleCandidate  Role = "candidate"
	RoleLeader     Role = "leader"
	RoleStopped    Role = "stopped"
	RoleStandby    Role = "standby"    // copies everything, and votes only once its site is promoted
	RoleSuperseded Role = "superseded" // left behind by a forced promotion
)

// Status is one node's view of itself and of its cluster.
type Status struct {
	Name      string `json:"name"`
	ID        string `json:"id"` // the name and a suffix that is new for each data directory
	ClusterID string `json:"clusterId"`
	Role      Role   `json:"role"`
	Term      uint64 `json:"term"`
	Leader    string `json:"leader"`            // its name, if one is known
	Serving   bool   `json:"serving"`           // this node leads and accepts clients
	Ready     bool   `json:"ready"`             // this node is a caught-up voter or standby
	Waiting   string `json:"waiting,omitempty"` // what a node that is not ready waits for
	// Warnings are what an operator should mend although the node works.
	Warnings []string `json:"warnings,omitempty"`

	LastIndex     uint64 `json:"lastIndex"`
	CommitIndex   uint64 `json:"commitIndex"`
	AppliedIndex  uint64 `json:"appliedIndex"`
	SnapshotIndex uint64 `json:"snapshotIndex"`
	Rules         uint64 `json:"rules"` // the apply rules in force

	Members []Member `json:"members"` // this node included, sorted by name
	Disk    Disk     `json:"disk"`
	// CacheBytes is the memory that recent log entries take.
	CacheBytes int64    `json:"cacheBytes,omitempty"`
	Counters   Counters `json:"counters"`

	CommitLatency Histogram `json:"-"` // from proposing a batch to applying it, on the leader
	SyncLatency   Histogram `json:"-"` // of the journal's syncs
}

// Member is one node as another sees it.
type Member struct {
	Name         string   `json:"name"`
	ID           string   `json:"id"`
	Address      string   `json:"address"` // of the link
	ClientURLs   []string `json:"clientUrls"`
	AdminAddress string   `json:"adminAddress"`
	Version      string   `json:"version"`
	Role         Role     `json:"role"` // empty if it is not reachable
	Voter        bool     `json:"voter"`
	Reachable    bool     `json:"reachable"`
	Ready        bool     `json:"ready"`
	Lag          uint64   `json:"lag"` // log entries behind the leader
	// MemoryBudget is its max_memory in bytes, or zero if it has told of none.
	MemoryBudget int64        `json:"memoryBudget,omitempty"`
	History      HistoryState `json:"history,omitempty"`

	// Standby is set for a member that is not to vote. While the sites are switched it may still do so.
	Standby bool `json:"standby,omitempty"`
	// A standby lacks so many messages, the oldest entry that it lacks is so old, and a forced promotion would lose those.
	LagMessages uint64  `json:"lagMessages,omitempty"`
	LagSeconds  float64 `json:"lagSeconds,omitempty"`
}

// Disk is the use of the data directory, in bytes.
type Disk struct {
	Used    int64 `json:"used"` // the journal and the snapshot
	Live    int64 `json:"live"` // waiting messages
	Free    int64 `json:"free"`
	Reserve int64 `json:"reserve"`
}

// Counters count events since the process started.
type Counters struct {
	Elections          uint64 `json:"elections"`     // campaigns by this node
	LeaderChanges      uint64 `json:"leaderChanges"` // new leaders seen
	Batches            uint64 `json:"batches"`       // applied
	BatchBytes         uint64 `json:"batchBytes"`
	Snapshots          uint64 `json:"snapshots"`          // taken here
	SnapshotsInstalled uint64 `json:"snapshotsInstalled"` // received from a leader
	Repairs            uint64 `json:"repairs"`            // damage found and dealt with
}

// Histogram counts durations.
type Histogram struct {
	Bounds []time.Duration // rising upper bounds
	Counts []uint64        // cumulative: Counts[i] took at most Bounds[i]
	Count  uint64
	Sum    time.Duration
}
