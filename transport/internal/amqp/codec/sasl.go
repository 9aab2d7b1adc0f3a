package codec

// SASLCode is the outcome of authentication.
type SASLCode uint8

// The outcomes of authentication.
const (
	SASLAccepted    SASLCode = 0
	SASLRefused     SASLCode = 1
	SASLUnavailable SASLCode = 4
)

// AppendSASLMechanisms appends the frame that offers mechanisms.
func AppendSASLMechanisms(dst []byte, mechanisms []string) []byte {
	l := newFrame(dst, 0, SASLMechanismsFrame)
	l.symbols(mechanisms)
	return l.finishFrame(0)
}

// AppendSASLChallenge appends an empty challenge, which asks for a response that the client held back.
func AppendSASLChallenge(dst []byte) []byte {
	l := newFrame(dst, 0, SASLChallengeFrame)
	l.binary([]byte{})
	return l.finishFrame(0)
}

// AppendSASLOutcome appends the frame that ends authentication.
func AppendSASLOutcome(dst []byte, code SASLCode) []byte {
	l := newFrame(dst, 0, SASLOutcomeFrame)
	l.ubyte(uint8(code))
	return l.finishFrame(0)
}

// SASLInit decodes the client's choice of mechanism.
func (f *Frame) SASLInit() (mechanism string, response []byte, err error) {
	r := fieldsOf(f.body)
	mechanism, response = r.text("mechanism"), r.binary("initial-response")
	return mechanism, response, r.finish()
}

// SASLResponse decodes the answer to a challenge.
func (f *Frame) SASLResponse() ([]byte, error) {
	r := fieldsOf(f.body)
	response := r.binary("response")
	return response, r.finish()
}
