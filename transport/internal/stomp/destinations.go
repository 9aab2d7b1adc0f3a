package stomp

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/serve/destopt"
)

// prefixes start the names that mean the same to every connection.
var prefixes = [...]string{
	message.Queue:     "/queue/",
	message.Topic:     "/topic/",
	message.TempQueue: "/remote-temp-queue/",
	message.TempTopic: "/remote-temp-topic/",
}

// destinations translates between a connection's names for destinations and the broker's.
// A name under /temp-queue/ or /temp-topic/ is private to the connection, and made on first use.
type destinations struct {
	session *broker.Session
	// owner starts the broker's names for them. A client that reconnects under the same one finds them again.
	owner       string
	temporaries map[string]message.Destination

	// The last composite is remembered, so that sending to it again allocates nothing.
	compositeText string
	composite     message.Destination

	mu           sync.Mutex // The pump reads privateNames.
	privateNames map[message.Destination]string
}

// parse reads a destination header. The result may share memory with text.
func (d *destinations) parse(text string) (message.Destination, error) {
	text, _ = destopt.Cut(text)
	if strings.IndexByte(text, ',') < 0 {
		return d.parseOne(text)
	}
	if text != d.compositeText {
		composite, err := d.parseComposite(text)
		if err != nil {
			return composite, err
		}
		d.compositeText, d.composite = strings.Clone(text), composite
	}
	return d.composite, nil
}

func (d *destinations) parseComposite(text string) (message.Destination, error) {
	composite := message.Destination{Kind: message.Topic}
	var names []string
	for name := range strings.SplitSeq(text, ",") {
		part, err := d.parseOne(name)
		if err != nil {
			return part, err
		}
		if !part.Kind.IsTopic() {
			composite.Kind = message.Queue
		}
		names = append(names, part.String())
	}
	composite.Name = strings.Join(names, ",")
	return composite, nil
}

func (d *destinations) parseOne(text string) (message.Destination, error) {
	text = strings.TrimSpace(text)
	for kind := message.Queue; kind <= message.TempTopic; kind++ {
		if name, ok := strings.CutPrefix(text, prefixes[kind]); ok {
			return message.Destination{Kind: kind, Name: name}, nil
		}
	}
	parsed := message.ParseDestination(text)
	if parsed.Kind.IsTemporary() && text[0] == '/' {
		return d.temporary(parsed.Kind, text)
	}
	return parsed, nil
}

func (d *destinations) temporary(kind message.DestinationKind, privateName string) (message.Destination, error) {
	if known, ok := d.temporaries[privateName]; ok {
		return known, nil
	}
	// Java clients expect the name to end in a colon and a number.
	digest := sha256.Sum256([]byte(privateName))
	made := message.Destination{Kind: kind, Name: fmt.Sprintf("%s-%x:1", d.owner, digest[:8])}
	const longest = 1024 // Only the connection holds this name, so the broker's limit does not cover it.
	if len(privateName) > longest {
		return made, refuse("the temporary destination's name is over the limit of %d bytes", longest)
	}
	if err := d.session.CreateTemporary(made); err != nil {
		return made, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.temporaries == nil {
		d.temporaries, d.privateNames = map[string]message.Destination{}, map[message.Destination]string{}
	}
	privateName = strings.Clone(privateName)
	d.temporaries[privateName], d.privateNames[made] = made, privateName
	return made, nil
}

// isDestination reports whether text starts like a destination. Any other reply-to is the application's own.
func isDestination(text string) bool {
	text = strings.TrimSpace(text)
	return message.ParseDestination(text).Name != text ||
		strings.HasPrefix(text, prefixes[message.TempQueue]) || strings.HasPrefix(text, prefixes[message.TempTopic])
}

// appendHeader appends a header that names destination, unless that is zero.
func (d *destinations) appendHeader(dst []byte, v version, name string, destination message.Destination) []byte {
	if destination.IsZero() {
		return dst
	}
	dst = append(append(dst, name...), ':')
	if !destination.IsComposite() {
		return append(d.appendName(dst, v, destination), '\n')
	}
	for _, part := range destination.Parts() {
		dst = append(d.appendName(dst, v, part), ',')
	}
	return append(dst[:len(dst)-1], '\n')
}

func (d *destinations) appendName(dst []byte, v version, destination message.Destination) []byte {
	if destination.Kind.IsTemporary() {
		d.mu.Lock()
		private, ok := d.privateNames[destination]
		d.mu.Unlock()
		if ok {
			return v.appendValue(dst, private)
		}
	}
	return v.appendValue(append(dst, prefixes[destination.Kind]...), destination.Name)
}
