package roster

import "errors"

// Petition is what a member asks of its leader.
type Petition struct {
	Remove   string `json:"remove,omitempty"`   // the name of a member
	SwitchTo string `json:"switchTo,omitempty"` // the id of a standby, whose site is to vote
}

// Verdict is the answer to a Petition, and to a node that wants to join.
type Verdict struct {
	Refusal string `json:"refusal,omitempty"`
}

// VerdictOf returns the verdict that tells of err, which may be nil.
func VerdictOf(err error) Verdict {
	if err != nil {
		return Verdict{Refusal: err.Error()}
	}
	return Verdict{}
}

// Err undoes VerdictOf.
func (v Verdict) Err() error {
	if v.Refusal != "" {
		return errors.New(v.Refusal)
	}
	return nil
}
