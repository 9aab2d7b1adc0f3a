package serve

// Handler serves one connection, and returns when it is over and its goroutines have ended.
// The caller closes conn, also when the term ends. The deadline for logging in is already set:
// the Handler lifts it with SetDeadline once the client has.
type Handler func(conn *Conn)

// Verdict says whether a connection's first bytes belong to a protocol.
type Verdict uint8

// The verdicts.
const (
	No Verdict = iota
	Yes
	NeedMore
)

// MaxPrefix is the most bytes that detection reads before it gives up.
const MaxPrefix = 64

// StartsWith says whether the stream that begins with prefix begins with one of the openings.
func StartsWith(prefix []byte, openings ...string) Verdict {
	verdict := No
	for _, opening := range openings {
		n := min(len(prefix), len(opening))
		if string(prefix[:n]) != opening[:n] {
			continue
		}
		if n == len(opening) {
			return Yes
		}
		verdict = NeedMore
	}
	return verdict
}
