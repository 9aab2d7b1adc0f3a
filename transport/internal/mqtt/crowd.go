package mqtt

import (
	"time"

	"github.com/ferrymq/ferry/transport/internal/serve"
)

// maxCrowdedGrace bounds how long a crowd of logins can hold back the will of a client that is really gone.
const maxCrowdedGrace = 5 * time.Minute

// allowForCrowd gives a client of the last leader more time while others are kept waiting to log in,
// since it may be waiting too. It reports whether that changed the record.
func (s *session) allowForCrowd() bool {
	later := min(serve.LastCrowded()+s.grace.Milliseconds(), s.patientUntil)
	if later <= s.Left {
		return false
	}
	s.Left = later
	return true
}
