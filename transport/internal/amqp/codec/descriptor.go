package codec

import (
	"fmt"
	"strings"
)

// Descriptor says what a described value is.
type Descriptor uint64

// The frames.
const (
	OpenFrame Descriptor = 0x10 + iota
	BeginFrame
	AttachFrame
	FlowFrame
	TransferFrame
	DispositionFrame
	DetachFrame
	EndFrame
	CloseFrame
)

// The frames of SASL.
const (
	SASLMechanismsFrame Descriptor = 0x40 + iota
	SASLInitFrame
	SASLChallengeFrame
	SASLResponseFrame
	SASLOutcomeFrame
)

// The states of a delivery.
const (
	Received Descriptor = 0x23
	Accepted Descriptor = 0x24
	Rejected Descriptor = 0x25
	Released Descriptor = 0x26
	Modified Descriptor = 0x27
	Declared Descriptor = 0x33
)

// The sections of a message, in their order.
const (
	headerSection Descriptor = 0x70 + iota
	deliveryAnnotationsSection
	annotationsSection
	propertiesSection
	applicationSection
	dataSection
	sequenceSection
	valueSection
	footerSection
)

const (
	errorType          Descriptor = 0x1d
	sourceType         Descriptor = 0x28
	targetType         Descriptor = 0x29
	deleteOnClose      Descriptor = 0x2b
	coordinatorType    Descriptor = 0x30
	declareType        Descriptor = 0x31
	dischargeType      Descriptor = 0x32
	transactionalState Descriptor = 0x34
	noLocalFilter      Descriptor = 0x468c_0000_0003
	selectorFilter     Descriptor = 0x468c_0000_0004
	unknownType        Descriptor = 1<<64 - 1
)

// A peer may give any descriptor by name instead of by number.
var descriptorsByName = map[string]Descriptor{
	"amqp:open:list":                    OpenFrame,
	"amqp:begin:list":                   BeginFrame,
	"amqp:attach:list":                  AttachFrame,
	"amqp:flow:list":                    FlowFrame,
	"amqp:transfer:list":                TransferFrame,
	"amqp:disposition:list":             DispositionFrame,
	"amqp:detach:list":                  DetachFrame,
	"amqp:end:list":                     EndFrame,
	"amqp:close:list":                   CloseFrame,
	"amqp:sasl-mechanisms:list":         SASLMechanismsFrame,
	"amqp:sasl-init:list":               SASLInitFrame,
	"amqp:sasl-challenge:list":          SASLChallengeFrame,
	"amqp:sasl-response:list":           SASLResponseFrame,
	"amqp:sasl-outcome:list":            SASLOutcomeFrame,
	"amqp:received:list":                Received,
	"amqp:accepted:list":                Accepted,
	"amqp:rejected:list":                Rejected,
	"amqp:released:list":                Released,
	"amqp:modified:list":                Modified,
	"amqp:declared:list":                Declared,
	"amqp:header:list":                  headerSection,
	"amqp:delivery-annotations:map":     deliveryAnnotationsSection,
	"amqp:message-annotations:map":      annotationsSection,
	"amqp:properties:list":              propertiesSection,
	"amqp:application-properties:map":   applicationSection,
	"amqp:data:binary":                  dataSection,
	"amqp:amqp-sequence:list":           sequenceSection,
	"amqp:amqp-value:*":                 valueSection,
	"amqp:footer:map":                   footerSection,
	"amqp:error:list":                   errorType,
	"amqp:source:list":                  sourceType,
	"amqp:target:list":                  targetType,
	"amqp:coordinator:list":             coordinatorType,
	"amqp:declare:list":                 declareType,
	"amqp:discharge:list":               dischargeType,
	"amqp:transactional-state:list":     transactionalState,
	"apache.org:no-local-filter:list":   noLocalFilter,
	"apache.org:selector-filter:string": selectorFilter,
}

func descriptorOf(v value) Descriptor {
	var d Descriptor
	if v.isUnsigned() {
		d = Descriptor(v.unsigned())
	} else if v.isText() {
		d = descriptorsByName[v.text()]
	}
	if d == 0 {
		return unknownType
	}
	return d
}

func (d Descriptor) String() string {
	for name, known := range descriptorsByName {
		if known == d {
			return strings.Split(name, ":")[1]
		}
	}
	if d == 0 || d == unknownType {
		return "unknown type"
	}
	return fmt.Sprintf("type %#x", uint64(d))
}
