package codec

// Connect is a CONNECT packet.
type Connect struct {
	Version        Version
	CleanStart     bool
	KeepAlive      uint16 // seconds
	ClientID       string
	User, Password string
	Properties     Properties
	Will           *Publish
}

const (
	connectReserved = 1 << iota
	connectCleanStart
	connectWill
	_
	_
	connectWillRetain
	connectPassword
	connectUser

	connectWillQoSShift = 3
)

// Decode reads the packet after its header. Even after an error, Version says how to answer.
func (c *Connect) Decode(body []byte) error {
	r := reader{data: body}
	*c = Connect{Version: V311}
	name, level := r.binary(), Version(r.byte())
	switch {
	case name != "MQTT" && name != "MQIsdp":
		return Errorf(MalformedPacket, "the protocol name %.20q is not MQTT", name)
	case level < V31 || level > V5 || (name == "MQIsdp") != (level == V31):
		return Errorf(UnsupportedVersion, "%s level %d is not one of MQTT 3.1, 3.1.1 and 5", name, level)
	}
	flags := r.byte()
	c.Version, c.CleanStart, c.KeepAlive = level, flags&connectCleanStart != 0, r.uint16()
	c.checkFlags(&r, flags)
	c.Properties.read(&r, level, connectProperties)
	if c.Properties.Has(authData) && !c.Properties.Has(AuthMethod) {
		r.fail(ProtocolError, "there is authentication data but no method")
	}
	c.ClientID = r.string()
	if flags&connectWill != 0 {
		c.Will = &Publish{QoS: flags >> connectWillQoSShift & 3, Retain: flags&connectWillRetain != 0}
		c.Will.Properties.read(&r, level, willProperties)
		c.Will.Topic, c.Will.Payload = r.string(), r.bytes()
	}
	// MQTT 3.1 lets a client announce these and then leave them out.
	if flags&connectUser != 0 && (level > V31 || r.more()) {
		c.User = r.string()
	}
	if flags&connectPassword != 0 && (level > V31 || r.more()) {
		c.Password = r.binary()
	}
	return r.end()
}

func (c *Connect) checkFlags(r *reader, flags byte) {
	willQoS := flags >> connectWillQoSShift & 3
	switch {
	case willQoS == 3:
		r.fail(MalformedPacket, "the will's QoS is 3")
	case c.Version == V31: // it ignores the flags that it does not use
	case flags&connectReserved != 0:
		r.fail(MalformedPacket, "the reserved flag of CONNECT is set")
	case flags&connectWill == 0 && (willQoS != 0 || flags&connectWillRetain != 0):
		r.fail(MalformedPacket, "there is a QoS or retain flag for a will, but no will")
	case c.Version == V311 && flags&(connectUser|connectPassword) == connectPassword:
		r.fail(MalformedPacket, "there is a password but no user name")
	}
}

// Publish is a received PUBLISH packet, or a will.
type Publish struct {
	Topic      string
	ID         uint16
	QoS        uint8
	Retain     bool
	Properties Properties
	Payload    []byte
}

// Decode reads the packet after its header.
func (p *Publish) Decode(version Version, flags byte, body []byte) error {
	r := reader{data: body}
	p.ID, p.QoS, p.Retain = 0, flags>>qosShift&3, flags&retainFlag != 0
	if p.QoS == 3 {
		r.fail(MalformedPacket, "a PUBLISH has QoS 3")
	}
	if p.QoS == 0 && flags&duplicateFlag != 0 && version > V31 {
		r.fail(MalformedPacket, "a PUBLISH at QoS 0 is marked as a duplicate")
	}
	if p.Topic = r.string(); p.QoS > 0 {
		p.ID = r.packetID()
	}
	p.Properties.read(&r, version, publishProperties)
	p.Payload = r.data
	return r.err
}

// Reset lets go of the packet's bytes.
func (p *Publish) Reset() {
	p.Topic, p.Payload = "", nil
	p.Properties.reset()
}

// Ack is a PUBACK, PUBREC, PUBREL or PUBCOMP packet.
type Ack struct {
	ID     uint16
	Reason Reason
	Text   string
}

// DecodeAck reads the packet after its header.
func DecodeAck(version Version, body []byte) (Ack, error) {
	r := reader{data: body}
	ack := Ack{ID: r.packetID()}
	if version == V5 && r.more() {
		ack.Reason = Reason(r.byte())
	}
	if r.more() {
		var properties Properties
		properties.read(&r, version, ackProperties)
		ack.Text = properties.Text(ReasonString)
	}
	return ack, r.end()
}

// RetainHandling says when a subscription is sent retained messages.
type RetainHandling uint8

// The ways to handle retained messages.
const (
	SendRetained RetainHandling = iota
	SendRetainedIfNew
	SendNoRetained
)

// Options are those of one subscription, as on the wire.
type Options uint8

// QoS returns the highest QoS that the subscriber wants.
func (o Options) QoS() uint8 { return uint8(o & 3) }

// NoLocal reports whether the subscriber's own messages are left out.
func (o Options) NoLocal() bool { return o&4 != 0 }

// RetainAsPublished reports whether messages keep their publisher's retain flag.
func (o Options) RetainAsPublished() bool { return o&8 != 0 }

// RetainHandling returns when retained messages are wanted.
func (o Options) RetainHandling() RetainHandling { return RetainHandling(o >> 4 & 3) }

// Filter is one entry of a SUBSCRIBE or UNSUBSCRIBE.
type Filter struct {
	Topic   string
	Options Options
}

// maxFilters bounds the filters of one packet.
const maxFilters = 10_000

// Subscribe is a SUBSCRIBE or UNSUBSCRIBE packet.
type Subscribe struct {
	ID             uint16
	SubscriptionID uint32 // or zero
	Filters        []Filter
}

// DecodeSubscribe reads a packet of either type after its header.
func DecodeSubscribe(version Version, t Type, body []byte) (Subscribe, error) {
	r := reader{data: body}
	s := Subscribe{ID: r.packetID()}
	var properties Properties
	var allowed propertySet
	if t == TypeSubscribe {
		allowed = subscribeProperties
	}
	properties.read(&r, version, allowed)
	s.SubscriptionID = properties.Number(SubscriptionID, 0)
	if !r.more() {
		r.fail(ProtocolError, "%s has no topic filter", t)
	}
	for r.more() {
		filter := Filter{Topic: r.string()}
		if t == TypeSubscribe {
			filter.Options = r.options(version)
		}
		if s.Filters = append(s.Filters, filter); len(s.Filters) > maxFilters {
			r.fail(QuotaExceeded, "%s is over the limit of %d topic filters", t, maxFilters)
		}
	}
	return s, r.err
}

func (r *reader) options(version Version) Options {
	options, reserved := Options(r.byte()), Options(0xfc)
	if version == V5 {
		reserved = 0xc0
	}
	switch {
	case options&reserved != 0:
		r.fail(MalformedPacket, "the subscription options %08b set a reserved bit", options)
	case options.QoS() == 3 || options.RetainHandling() > SendNoRetained:
		r.fail(ProtocolError, "a subscription's QoS or retain handling is 3")
	}
	return options
}

// Disconnect is a DISCONNECT packet.
type Disconnect struct {
	Reason     Reason
	Properties Properties
}

// Decode reads the packet after its header.
func (d *Disconnect) Decode(version Version, body []byte) error {
	r := reader{data: body}
	*d = Disconnect{}
	if version == V5 && r.more() {
		d.Reason = Reason(r.byte())
	}
	if r.more() {
		d.Properties.read(&r, version, disconnectProperties)
	}
	return r.end()
}
