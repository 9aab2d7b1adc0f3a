package codec

import "fmt"

// Reason is a reason code of MQTT 5.
type Reason uint8

// The reasons that ferry gives or looks for.
const (
	Success               Reason = 0x00
	NoSubscriptionExisted Reason = 0x11
	UnspecifiedError      Reason = 0x80
	MalformedPacket       Reason = 0x81
	ProtocolError         Reason = 0x82
	ImplementationError   Reason = 0x83
	UnsupportedVersion    Reason = 0x84
	BadClientID           Reason = 0x85
	BadCredentials        Reason = 0x86
	NotAuthorized         Reason = 0x87
	ServerUnavailable     Reason = 0x88
	BadAuthMethod         Reason = 0x8c
	KeepAliveTimeout      Reason = 0x8d
	SessionTakenOver      Reason = 0x8e
	BadTopicFilter        Reason = 0x8f
	BadTopicName          Reason = 0x90
	PacketIDNotFound      Reason = 0x92
	BadTopicAlias         Reason = 0x94
	PacketTooLarge        Reason = 0x95
	QuotaExceeded         Reason = 0x97
	BadPayloadFormat      Reason = 0x99
)

// Failed reports whether r is an error.
func (r Reason) Failed() bool { return r >= UnspecifiedError }

// returnCode returns the CONNACK code that stands for r before MQTT 5, if one does.
func (r Reason) returnCode() (code byte, ok bool) {
	switch r {
	case Success:
		return 0, true
	case MalformedPacket, ProtocolError, BadTopicName:
		return 0, false
	case UnsupportedVersion:
		return 1, true
	case BadClientID:
		return 2, true
	case BadCredentials:
		return 4, true
	case NotAuthorized:
		return 5, true
	default:
		return 3, true
	}
}

// Error is a refusal whose text is meant for the client.
type Error struct {
	Reason Reason
	Text   string
}

func (e *Error) Error() string { return e.Text }

// Errorf returns an Error.
func Errorf(reason Reason, format string, args ...any) error {
	return &Error{reason, fmt.Sprintf(format, args...)}
}
