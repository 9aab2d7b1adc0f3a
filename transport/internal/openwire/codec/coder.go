package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// errMalformed is wrapped by every error about the content of a frame.
var errMalformed = errors.New("malformed OpenWire data")

// Real frames nest four deep and hold a handful of objects of no fixed type.
const (
	maxDepth   = 8
	maxObjects = 1024
)

// coder moves fields between an object and a frame, in either direction. When writing it never
// changes the object. After its first failure it reads zeros, so layouts need no checks.
type coder struct {
	Format
	reading bool
	data    []byte // what is left to read, or what has been written
	flags   []byte // tight encoding gathers a frame's booleans here
	flagAt  int
	depth   int
	objects int
	// contentAt is len(data) just before the length of a message's content.
	contentAt int
	err       error
}

func (c *coder) fail(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf("%w: %s", errMalformed, fmt.Sprintf(format, args...))
	}
	if c.reading {
		c.data, c.flags = nil, nil
	}
}

func (c *coder) startReading(f Format, frame []byte) Type {
	*c = coder{Format: f, reading: true, data: frame}
	if size := c.readNumber(PrefixSize); size != uint64(len(c.data)) {
		c.fail("the frame claims %d bytes and has %d", size, len(c.data))
	}
	t := Type(c.readNumber(1))
	if f.Tight {
		size := c.readNumber(1)
		switch size {
		case 0xC0:
			size = c.readNumber(1)
		case 0x80:
			size = c.readNumber(2)
		}
		c.flags = c.take(size)
	}
	return t
}

func (c *coder) appendFlags(dst []byte) []byte {
	switch size := len(c.flags); {
	case size < 64:
		dst = append(dst, byte(size))
	case size < 256:
		dst = append(dst, 0xC0, byte(size))
	case size <= math.MaxInt16:
		dst = append(dst, 0x80, byte(size>>8), byte(size))
	default:
		c.fail("it has too many fields")
	}
	return append(dst, c.flags...)
}

func (c *coder) take(size uint64) []byte {
	if size > uint64(len(c.data)) {
		c.fail("a field needs %d bytes where %d are left", size, len(c.data))
		return nil
	}
	taken := c.data[:size:size]
	c.data = c.data[size:]
	return taken
}

func (c *coder) readNumber(size uint64) (n uint64) {
	for _, b := range c.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

// number moves the low size bytes of n, and returns what is on the wire.
func (c *coder) number(n, size uint64) uint64 {
	if c.reading {
		return c.readNumber(size)
	}
	switch size {
	case 1:
		c.data = append(c.data, byte(n))
	case 2:
		c.data = binary.BigEndian.AppendUint16(c.data, uint16(n))
	case 4:
		c.data = binary.BigEndian.AppendUint32(c.data, uint32(n))
	case 8:
		c.data = binary.BigEndian.AppendUint64(c.data, n)
	}
	return n
}

// flag moves a boolean, and returns what is on the wire.
func (c *coder) flag(set bool) bool {
	var bit byte
	if set {
		bit = 1
	}
	if !c.Tight {
		return c.number(uint64(bit), 1) != 0
	}
	index, shift := c.flagAt/8, c.flagAt%8
	c.flagAt++
	if c.reading {
		if index >= len(c.flags) {
			c.fail("it has too few flags")
			return false
		}
		return c.flags[index]>>shift&1 != 0
	}
	if shift == 0 {
		c.flags = append(c.flags, 0)
	}
	c.flags[index] |= bit << shift
	return set
}

func store[T any](c *coder, field *T, value T) {
	if c.reading {
		*field = value
	}
}

func (c *coder) bool(v *bool)  { store(c, v, c.flag(*v)) }
func (c *coder) byte(v *uint8) { store(c, v, uint8(c.number(uint64(*v), 1))) }
func (c *coder) int(v *int32)  { store(c, v, int32(c.number(uint64(*v), 4))) }

// long takes 0, 2, 4 or 8 bytes in tight encoding, as two flags say.
func (c *coder) long(v *int64) {
	n, size := uint64(*v), uint64(8)
	if c.Tight {
		wide := c.flag(n > math.MaxUint16)
		switch more := c.flag(n > math.MaxUint32 || !wide && n != 0); {
		case wide && !more:
			size = 4
		case !wide && more:
			size = 2
		case !wide:
			size = 0
		}
	}
	store(c, v, int64(c.number(n, size)))
}

// string treats null and the empty string alike.
func (c *coder) string(v *string) {
	if c.flag(*v != "") {
		c.text(v)
	}
}

// exactString is for the strings that applications set, who can tell empty from null.
func (c *coder) exactString(v *string, empty *bool) {
	if c.flag(*v != "" || *empty) {
		c.text(v)
		store(c, empty, *v == "")
	}
}

func (c *coder) text(v *string) {
	if c.reading {
		if c.Tight {
			c.flag(false) // "only ASCII", which the bytes show as well
		}
		*v = decodeText(c.take(c.readNumber(2)))
		return
	}
	ascii := isASCII(*v)
	if c.Tight {
		c.flag(ascii && len(*v) <= math.MaxInt16) // Java reads the length of ASCII text as signed
	}
	at := len(c.data) + 2
	if c.data = append(c.data, 0, 0); ascii {
		c.data = append(c.data, *v...)
	} else {
		c.data = appendText(c.data, *v, modifiedUTF8)
	}
	size := len(c.data) - at
	if size > math.MaxUint16 {
		c.fail("the text %.40q... is %d bytes long, over the limit of %d", *v, size, math.MaxUint16)
	}
	binary.BigEndian.PutUint16(c.data[at-2:], uint16(size))
}

func (c *coder) bytes(v *[]byte) {
	if c.flag(*v != nil) {
		c.raw(v, c.number(uint64(len(*v)), 4))
	}
}

func (c *coder) raw(v *[]byte, size uint64) {
	if c.reading {
		*v = c.take(size)
	} else {
		c.data = append(c.data, *v...)
	}
}

// tag moves the start of a nested object: its type, or zero for null.
func (c *coder) tag(t Type) Type {
	if !c.flag(t != 0) {
		return 0
	}
	t = Type(c.number(uint64(t), 1))
	if t == 0 {
		c.fail("an object has type 0")
	}
	// The format allows these to be nested as whole frames, which no implementation does.
	if c.Tight && (t.isMessage() || t == TypeWireFormatInfo) && c.flag(false) {
		c.fail("it holds another frame")
	}
	return t
}

// nested moves the start of an object whose type is fixed, and reports whether its fields follow.
func (c *coder) nested(want Type, present bool) bool {
	var t Type
	if present {
		t = want
	}
	if t = c.tag(t); t != 0 && t != want {
		c.fail("an object of type %d stands where type %d belongs", t, want)
	}
	return t == want
}

// object moves a nested object of any type.
func (c *coder) object(v *Object) {
	var t Type
	if *v != nil {
		t = (*v).Type()
	}
	if t = c.tag(t); t == 0 {
		return
	}
	if c.reading {
		*v = c.create(t)
	}
	if c.depth++; c.depth > maxDepth {
		c.fail("objects nest more than %d deep", maxDepth)
	}
	if c.err == nil {
		(*v).layout(c)
	}
	c.depth--
}

func (c *coder) array(v *[]Object) {
	if !c.flag(*v != nil) {
		return
	}
	if len(*v) > math.MaxInt16 {
		c.fail("an array has %d elements", len(*v))
	}
	count := int(c.number(uint64(len(*v)), 2))
	if c.reading && c.spend(count) {
		*v = make([]Object, count)
	}
	for i := range *v {
		c.object(&(*v)[i])
	}
}

// spend accounts for objects about to be allocated.
func (c *coder) spend(count int) bool {
	if c.objects += count; c.objects > maxObjects {
		c.fail("it holds more than %d objects", maxObjects)
	}
	return c.err == nil
}

func (c *coder) create(t Type) Object {
	if !c.spend(1) {
		return nil
	}
	o := newObject(t)
	if o == nil {
		c.fail("type %d is unknown", t)
	}
	return o
}
