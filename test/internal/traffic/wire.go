package traffic

import (
	"encoding/binary"
	"io"
)

// As much of OpenWire's loose encoding, version 12, as the clients here need. It shares no code with ferry's.

// The numbers of OpenWire's types.
const (
	wireFormatInfo    = 1
	connectionInfo    = 3
	consumerInfo      = 5
	transactionInfo   = 7
	keepAliveInfo     = 10
	connectionError   = 16
	consumerControl   = 17
	messageDispatch   = 21
	messageAck        = 22
	bytesMessage      = 24
	response          = 30
	exceptionResponse = 31
	integerResponse   = 34
	queueType         = 100
	messageIDType     = 110
	localIDType       = 111
	xaIDType          = 112
	connectionIDType  = 120
	consumerIDType    = 122
	producerIDType    = 123
)

// encoded is fields that are ready for the wire.
type encoded []byte

// null stands for a missing string, array or object.
var null = encoded{0}

// encode joins fields, each as its Go type says. A string and a []byte are never null.
func encode(fields ...any) (data encoded) {
	for _, field := range fields {
		switch field := field.(type) {
		case encoded:
			data = append(data, field...)
		case string:
			data = append(binary.BigEndian.AppendUint16(append(data, 1), uint16(len(field))), field...)
		case []byte:
			data = append(binary.BigEndian.AppendUint32(append(data, 1), uint32(len(field))), field...)
		default:
			var err error
			if data, err = binary.Append(data, binary.BigEndian, field); err != nil {
				panic(err)
			}
		}
	}
	return data
}

func object(kind byte, fields ...any) encoded { return append(encoded{1, kind}, encode(fields...)...) }

func framed(kind byte, fields ...any) encoded {
	content := encode(fields...)
	return encode(int32(len(content)+1), kind, content)
}

func readFrame(r io.Reader) (kind byte, content *fields, err error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return 0, nil, err
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(r, frame); err != nil {
		return 0, nil, err
	}
	return frame[0], &fields{frame[1:]}, nil
}

// fields is what is left to read of a frame. A frame that is too short panics, which fails the test.
type fields struct{ rest []byte }

func (f *fields) take(size int) (taken []byte) {
	taken, f.rest = f.rest[:size], f.rest[size:]
	return taken
}

func (f *fields) present() bool { return f.take(1)[0] != 0 }

func (f *fields) int() int32 { return int32(binary.BigEndian.Uint32(f.take(4))) }

func (f *fields) string() string {
	if !f.present() {
		return ""
	}
	return string(f.take(int(binary.BigEndian.Uint16(f.take(2)))))
}

func (f *fields) bytes() []byte {
	if !f.present() {
		return nil
	}
	return f.take(int(f.int()))
}

// object returns an id or a destination as it is encoded.
func (f *fields) object() encoded {
	start := f.rest
	if f.present() {
		switch f.take(1)[0] {
		case localIDType:
			f.take(8)
			f.object()
		case xaIDType:
			f.int()
			f.bytes()
			f.bytes()
		case messageIDType:
			f.string()
			f.object()
			f.take(16)
		case producerIDType, consumerIDType:
			f.string()
			f.take(16)
		default:
			f.string()
		}
	}
	return start[:len(start)-len(f.rest)]
}

// dispatch reads a MessageDispatch from behind its header.
func (f *fields) dispatch() (id encoded, body []byte, redeliveries int32) {
	f.object()    // consumer
	f.object()    // destination
	f.take(2 + 5) // the message's type and header
	for range 4 { // producer, destination, transaction, original destination
		f.object()
	}
	id = f.object()
	f.object() // original transaction
	f.string() // group
	f.int()
	f.string()        // correlation id
	f.take(1 + 8 + 1) // persistent, expiration, priority
	f.object()        // reply to
	f.take(8)         // timestamp
	f.string()        // type
	body = f.bytes()
	f.take(len(f.rest) - 4)
	return id, body, f.int()
}
