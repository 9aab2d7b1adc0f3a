package codec

import (
	"fmt"
	"math"
	"time"

	"github.com/ferrymq/ferry/fsm/message"
)

// Magic follows the size and type of the first frame.
const Magic = "ActiveMQ"

// WireFormatInfo is the first frame that each side sends.
type WireFormatInfo struct {
	Version    int32
	Properties []byte
}

func (v *WireFormatInfo) layout(c *coder) {
	magic := []byte(Magic)
	if c.raw(&magic, uint64(len(Magic))); string(magic) != Magic {
		c.fail("it does not start with %q", Magic)
	}
	c.int(&v.Version)
	c.bytes(&v.Properties)
}

// Offer is what one side asks for in its WireFormatInfo.
type Offer struct {
	Format
	// MaxInactivity is the silence after which a peer counts as gone. Zero means never.
	MaxInactivity time.Duration
	// InitialDelay puts off the first check for silence.
	InitialDelay time.Duration
	// MaxFrameSize is the largest frame that this side accepts. Zero means any.
	MaxFrameSize int64
}

const (
	tightOption        = "TightEncodingEnabled"
	inactivityOption   = "MaxInactivityDuration"
	initialDelayOption = "MaxInactivityDurationInitalDelay" // misspelt on the wire
	frameSizeOption    = "MaxFrameSize"
)

// Append appends the frame that makes the offer.
func (o Offer) Append(dst []byte) ([]byte, error) {
	frameSize := o.MaxFrameSize
	if frameSize == 0 {
		frameSize = math.MaxInt64
	}
	properties, err := appendMap(nil, message.Properties{
		{Name: tightOption, Value: message.Bool(o.Tight)},
		{Name: inactivityOption, Value: message.Long(o.MaxInactivity.Milliseconds())},
		{Name: initialDelayOption, Value: message.Long(o.InitialDelay.Milliseconds())},
		{Name: frameSizeOption, Value: message.Long(frameSize)},
		{Name: "TcpNoDelayEnabled", Value: message.Bool(true)},
		{Name: "CacheEnabled", Value: message.Bool(false)},
		{Name: "SizePrefixDisabled", Value: message.Bool(false)},
		{Name: "StackTraceEnabled", Value: message.Bool(false)},
		{Name: "ProviderName", Value: message.String("ferry")},
	}, modifiedUTF8)
	if err != nil {
		return dst, err
	}
	return Format{}.Append(dst, &WireFormatInfo{Version: int32(o.Version), Properties: properties})
}

// DecodeOffer reads a peer's first frame.
func DecodeOffer(frame []byte) (Offer, error) {
	o, err := Format{}.Decode(frame)
	if err != nil {
		return Offer{}, err
	}
	info, ok := o.(*WireFormatInfo)
	if !ok {
		return Offer{}, fmt.Errorf("%w: the first frame has type %d, not WireFormatInfo", errMalformed, o.Type())
	}
	properties, err := decodeMap(nil, info.Properties, maxProperties)
	number := func(name string) int64 {
		value, _ := properties.Get(name)
		return max(value.Int(), 0)
	}
	duration := func(name string) time.Duration {
		return time.Duration(min(number(name), math.MaxInt32)) * time.Millisecond
	}
	return Offer{
		Format:        Format{Version: int(info.Version), Tight: number(tightOption) != 0},
		MaxInactivity: duration(inactivityOption),
		InitialDelay:  duration(initialDelayOption),
		MaxFrameSize:  number(frameSizeOption),
	}, err
}

// Agree returns the terms that both sides work out from the two offers.
// The version may be below MinVersion, and the frame size stays each side's own affair.
func (o Offer) Agree(peer Offer) Offer {
	return Offer{
		Format:        Format{Version: min(o.Version, peer.Version), Tight: o.Tight && peer.Tight},
		MaxInactivity: min(o.MaxInactivity, peer.MaxInactivity),
		InitialDelay:  min(o.InitialDelay, peer.InitialDelay),
		MaxFrameSize:  o.MaxFrameSize,
	}
}
