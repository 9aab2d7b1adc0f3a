package activemq

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/fsm/message"
)

// SetHeader sets the JMS header of that name from text, or else a property, as ActiveMQ's web interfaces do.
func SetHeader(m *message.Message, name, text string) error {
	switch name {
	case "JMSCorrelationID":
		m.CorrelationID = text
	case "JMSType":
		m.Type = text
	case "JMSXGroupID":
		m.GroupID = text
	case "JMSReplyTo":
		m.ReplyTo = message.ParseDestination(text)
	case "JMSDeliveryMode":
		m.Persistent = strings.EqualFold(strings.TrimSpace(text), "persistent") || text == "2"
	case "JMSPriority", "JMSExpiration", "JMSTimeToLive", "JMSXGroupSeq":
		n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 62)
		if err != nil {
			return fmt.Errorf("%s is %.50q, and must be a whole number", name, text)
		}
		setNumber(m, name, n)
	default:
		m.Properties.Set(name, message.String(text))
	}
	return nil
}

func setNumber(m *message.Message, name string, n int64) {
	switch {
	case name == "JMSPriority":
		m.Priority = message.ClampPriority(n)
	case name == "JMSXGroupSeq":
		m.GroupSequence = int32(n)
	case n <= 0:
	case name == "JMSExpiration":
		m.Expiration = n
	default:
		m.Expiration = time.Now().UnixMilli() + n
	}
}
