package codec

import "encoding/binary"

// maxUserProperties bounds the user properties of one packet.
const maxUserProperties = 1000

// Property identifies a property of MQTT 5.
type Property uint8

// The properties.
const (
	PayloadFormat       Property = 0x01
	MessageExpiry       Property = 0x02
	ContentType         Property = 0x03
	ResponseTopic       Property = 0x08
	CorrelationData     Property = 0x09
	SubscriptionID      Property = 0x0b
	SessionExpiry       Property = 0x11
	AssignedClientID    Property = 0x12
	ServerKeepAlive     Property = 0x13
	AuthMethod          Property = 0x15
	authData            Property = 0x16
	RequestProblemInfo  Property = 0x17
	WillDelay           Property = 0x18
	requestResponseInfo Property = 0x19
	serverReference     Property = 0x1c
	ReasonString        Property = 0x1f
	ReceiveMaximum      Property = 0x21
	TopicAliasMaximum   Property = 0x22
	TopicAlias          Property = 0x23
	userProperty        Property = 0x26
	MaximumPacketSize   Property = 0x27
)

// propertySet has a bit for each Property.
type propertySet uint64

func (s propertySet) has(id Property) bool { return s>>id&1 != 0 }

// What a client may put in each packet, besides user properties.
const (
	messageProperties propertySet = 1<<PayloadFormat | 1<<MessageExpiry | 1<<ContentType | 1<<ResponseTopic | 1<<CorrelationData
	connectProperties propertySet = 1<<SessionExpiry | 1<<AuthMethod | 1<<authData | 1<<RequestProblemInfo |
		1<<requestResponseInfo | 1<<ReceiveMaximum | 1<<TopicAliasMaximum | 1<<MaximumPacketSize
	publishProperties                = messageProperties | 1<<TopicAlias
	willProperties                   = messageProperties | 1<<WillDelay
	ackProperties        propertySet = 1 << ReasonString
	subscribeProperties  propertySet = 1 << SubscriptionID
	disconnectProperties propertySet = 1<<SessionExpiry | 1<<ReasonString | 1<<serverReference
)

// The encodings and ranges of the values. A property in none of the encodings is a string.
const (
	flagValues    propertySet = 1<<PayloadFormat | 1<<RequestProblemInfo | 1<<requestResponseInfo
	uint16Values  propertySet = 1<<ServerKeepAlive | 1<<ReceiveMaximum | 1<<TopicAliasMaximum | 1<<TopicAlias
	uint32Values  propertySet = 1<<MessageExpiry | 1<<SessionExpiry | 1<<WillDelay | 1<<MaximumPacketSize
	binaryValues  propertySet = 1<<CorrelationData | 1<<authData
	nonZeroValues propertySet = 1<<SubscriptionID | 1<<ReceiveMaximum | 1<<MaximumPacketSize
)

// Pair is a user property.
type Pair struct{ Name, Value string }

// Properties are those of one received packet. Before MQTT 5 there are none.
type Properties struct {
	User []Pair
	// Size is the length of their encoding.
	Size int

	present propertySet
	values  [MaximumPacketSize + 1]propertyValue
}

type propertyValue struct {
	number uint32
	text   string
}

// Has reports whether the packet had the property.
func (p *Properties) Has(id Property) bool { return p.present.has(id) }

// Number returns an integer property, or otherwise if it is absent.
func (p *Properties) Number(id Property, otherwise uint32) uint32 {
	if !p.Has(id) {
		return otherwise
	}
	return p.values[id].number
}

// Text returns a string or binary property, which is empty if it is absent.
func (p *Properties) Text(id Property) string { return p.values[id].text }

// reset keeps the room in User, but no pointer into the last packet.
func (p *Properties) reset() {
	if p.Size > 0 {
		clear(p.User)
		*p = Properties{User: p.User[:0]}
	}
}

func (p *Properties) read(outer *reader, version Version, allowed propertySet) {
	p.reset()
	if version < V5 {
		return
	}
	r := reader{data: outer.take(int(outer.varint()))}
	for p.Size = len(r.data); r.more(); {
		switch id := Property(r.byte()); {
		case id == userProperty && len(p.User) == maxUserProperties:
			r.fail(QuotaExceeded, "the packet is over the limit of %d user properties", maxUserProperties)
		case id == userProperty:
			p.User = append(p.User, Pair{r.string(), r.string()})
		case id == SubscriptionID && allowed == publishProperties:
			r.fail(ProtocolError, "a client's PUBLISH cannot have a subscription identifier")
		case !allowed.has(id):
			r.fail(MalformedPacket, "property %#02x does not belong in this packet", uint8(id))
		case p.Has(id):
			r.fail(ProtocolError, "property %#02x is given twice", uint8(id))
		default:
			p.present |= 1 << id
			p.values[id] = r.propertyValue(id)
		}
	}
	if r.err != nil {
		outer.data, outer.err = nil, r.err
	}
}

func (r *reader) propertyValue(id Property) (v propertyValue) {
	switch {
	case flagValues.has(id):
		v.number = r.number(1)
	case uint16Values.has(id):
		v.number = r.number(2)
	case uint32Values.has(id):
		v.number = r.number(4)
	case id == SubscriptionID:
		v.number = r.varint()
	case binaryValues.has(id):
		v.text = r.binary()
	default:
		v.text = r.string()
	}
	if flagValues.has(id) && v.number > 1 || nonZeroValues.has(id) && v.number == 0 {
		r.fail(ProtocolError, "property %#02x cannot be %d", uint8(id), v.number)
	}
	return v
}

// AppendNumber appends an integer property.
func AppendNumber(dst []byte, id Property, n uint32) []byte {
	dst = append(dst, byte(id))
	switch {
	case flagValues.has(id):
		return append(dst, byte(n))
	case uint16Values.has(id):
		return binary.BigEndian.AppendUint16(dst, uint16(n))
	case uint32Values.has(id):
		return binary.BigEndian.AppendUint32(dst, n)
	default:
		return binary.AppendUvarint(dst, uint64(n))
	}
}

// AppendText appends a string or binary property of at most MaxStringLength bytes.
func AppendText(dst []byte, id Property, text string) []byte {
	return appendString(append(dst, byte(id)), text)
}

// AppendUser appends a user property. Both strings must be valid.
func AppendUser(dst []byte, name, value string) []byte {
	return appendString(AppendText(dst, userProperty, name), value)
}

func appendProperties(dst []byte, version Version, properties []byte) []byte {
	if version < V5 {
		return dst
	}
	return append(binary.AppendUvarint(dst, uint64(len(properties))), properties...)
}

func propertiesLength(version Version, properties []byte) int {
	if version < V5 {
		return 0
	}
	return varintLength(len(properties)) + len(properties)
}
