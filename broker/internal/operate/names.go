package operate

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/fsm/message"
)

// mistypedPrefix is a prefix that is left in a name because it is not quite one, or is of something that takes no sends.
var mistypedPrefix = regexp.MustCompile(`(?i)^(/?(temp-)?(queue|topic)\s*:|/(temp-)?(queue|topic)(/|$)|subscription:|[a-z-]+://)`)

// Target reads a name that a person typed.
func (o *Operator) Target(text string) (d message.Destination, isNew bool, err error) {
	o.Term.Do(func() {
		if d = message.ParseDestination(text); o.Catalog.Named(d) != nil {
			return
		}
		d = message.ParseDestination(strings.TrimSpace(text))
		d.Name = strings.TrimSpace(d.Name)
		isNew = d.Kind == message.Queue && !d.IsComposite() && o.Catalog.Named(d) == nil
	})
	if mistypedPrefix.MatchString(d.Name) && (isNew || d.Kind == message.Topic) {
		return d, false, refusal.BadDestination.Errorf("%.200q is not a queue or a topic: write NAME, queue://NAME or topic://NAME", text)
	}
	return d, isNew, nil
}

// Resolve returns the usual form of the name of a destination that the user may see.
func (o *Operator) Resolve(text string) (name string, err error) {
	o.Term.Do(func() {
		var p place
		if p, err = o.find(text); err == nil {
			name = p.name()
		}
	})
	return name, err
}

func (p *place) name() string {
	if p.queue != nil {
		return p.queue.AdminName()
	}
	return p.destination.String()
}

// Create makes a queue, unless it exists. A topic needs no making.
func (o *Operator) Create(ctx context.Context, name string) error {
	d, _, err := o.Target(name)
	if err = cmp.Or(err, routing.CheckName(d), o.session.Require(access.Admin, d)); err != nil || d.Kind == message.Topic {
		return err
	}
	return o.commit(ctx, func() error {
		_, err := o.Catalog.Open(d)
		return err
	})
}
