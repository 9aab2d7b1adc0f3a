package codec

import "math"

// Open starts a connection.
type Open struct {
	ContainerID  string
	MaxFrameSize uint32
	ChannelMax   uint16
	IdleTimeout  uint32 // milliseconds
	Offered      []string
	Desired      []string
	Properties   Map
}

// Open decodes the frame's fields.
func (f *Frame) Open() (o Open, err error) {
	r := fieldsOf(f.body)
	o.ContainerID = r.text("container-id")
	r.skip(1)
	o.MaxFrameSize = r.uint("max-frame-size").Or(math.MaxUint32)
	o.ChannelMax = uint16(r.number("channel-max", math.MaxUint16).Or(math.MaxUint16))
	o.IdleTimeout = r.uint("idle-time-out").Value
	r.skip(2)
	o.Offered = r.symbols("offered-capabilities")
	o.Desired = r.symbols("desired-capabilities")
	o.Properties = r.simpleMap("properties")
	return o, r.finish()
}

// Append appends the frame.
func (o *Open) Append(dst []byte) []byte {
	l := newFrame(dst, 0, OpenFrame)
	l.requiredString(o.ContainerID)
	l.skip(1)
	l.nonZeroUint(o.MaxFrameSize)
	l.ushort(Some(o.ChannelMax))
	l.nonZeroUint(o.IdleTimeout)
	l.skip(2)
	l.symbols(o.Offered)
	l.symbols(o.Desired)
	l.simpleMap(o.Properties)
	return l.finishFrame(0)
}

// Begin starts a session.
type Begin struct {
	RemoteChannel  Optional[uint16]
	NextOutgoingID uint32
	IncomingWindow uint32
	OutgoingWindow uint32
	HandleMax      uint32
}

// Begin decodes the frame's fields.
func (f *Frame) Begin() (b Begin, err error) {
	r := fieldsOf(f.body)
	remote := r.number("remote-channel", math.MaxUint16)
	b.RemoteChannel = Optional[uint16]{uint16(remote.Value), remote.Set}
	b.NextOutgoingID = r.requiredUint("next-outgoing-id")
	b.IncomingWindow = r.requiredUint("incoming-window")
	b.OutgoingWindow = r.requiredUint("outgoing-window")
	b.HandleMax = r.uint("handle-max").Or(math.MaxUint32)
	return b, r.finish()
}

// Append appends the frame.
func (b *Begin) Append(dst []byte, channel uint16) []byte {
	l := newFrame(dst, channel, BeginFrame)
	l.ushort(b.RemoteChannel)
	l.uint(b.NextOutgoingID)
	l.uint(b.IncomingWindow)
	l.uint(b.OutgoingWindow)
	l.uint(b.HandleMax)
	return l.finishFrame(0)
}

// Cause decodes the error, if any, in an end or a close.
func (f *Frame) Cause() (*Error, error) {
	r := fieldsOf(f.body)
	cause := r.error()
	return cause, r.finish()
}

// AppendEnd appends the frame that ends a session. The cause may be nil.
func AppendEnd(dst []byte, channel uint16, cause *Error) []byte {
	l := newFrame(dst, channel, EndFrame)
	l.error(cause)
	return l.finishFrame(0)
}

// AppendClose appends the frame that ends a connection. The cause may be nil.
func AppendClose(dst []byte, cause *Error) []byte {
	l := newFrame(dst, 0, CloseFrame)
	l.error(cause)
	return l.finishFrame(0)
}
