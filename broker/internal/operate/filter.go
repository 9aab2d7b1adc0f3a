package operate

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/census"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
)

// scope is what a listing is narrowed to: nothing, names or patterns, or a durable subscription.
type scope struct {
	patterns     []message.Destination
	subscription string
	// stem begins the name of everything under the first pattern, if that is plain up to a final ">".
	stem string
}

func scopeOf(patterns ...message.Destination) scope {
	s := scope{patterns: patterns}
	if stem, ok := strings.CutSuffix(patterns[0].String(), ".>"); ok && !strings.ContainsAny(stem, "*>") && !patterns[0].Kind.IsTemporary() {
		s.stem = stem + "."
	}
	return s
}

func parseScope(text string) (scope, error) {
	if text == "" || strings.HasPrefix(text, subscriptionPrefix) {
		return scope{subscription: text}, nil
	}
	pattern := message.ParseDestination(text)
	return scopeOf(pattern), routing.CheckPattern(pattern)
}

func (s *scope) isAll() bool { return s.patterns == nil && s.subscription == "" }

// has reports whether the thing of that name, which stands for those destinations, is in the scope.
func (s *scope) has(name string, destinations []message.Destination) bool {
	if s.stem != "" && strings.HasPrefix(name, s.stem) {
		return true
	}
	for _, pattern := range s.patterns {
		for _, d := range destinations {
			if pattern.Covers(d) || d.Covers(pattern) {
				return true
			}
		}
	}
	return s.patterns == nil && (s.subscription == "" || s.subscription == name)
}

// filter is the rows that a Listing asks for.
type filter struct {
	within scope
	// A search is either text or a pattern.
	text     string
	matching scope
	byHealth bool
	health   census.Health
}

func parseFilter(ask *report.Listing) (f filter, err error) {
	if f.within, err = parseScope(ask.Within); err != nil {
		return f, err
	}
	if f.byHealth = ask.State != ""; f.byHealth {
		i := slices.Index(census.Words[:], report.Health(strings.ReplaceAll(strings.ToLower(string(ask.State)), " ", "-")))
		if f.health = census.Health(i); i < 0 {
			return f, refusal.Invalid.Errorf("there is no state %.50q, only %s", ask.State, census.Words)
		}
	}
	search := strings.TrimSpace(ask.Search)
	d := message.ParseDestination(search)
	if search != d.Name {
		search = d.String() // Rows know /queue/NAME as queue://NAME.
	}
	if !d.IsPattern() && !d.IsComposite() {
		f.text = strings.ToLower(search)
		return f, nil
	}
	if f.matching = scopeOf(d.Parts()...); search == d.Name { // A bare pattern is looked for among topics too.
		f.matching.patterns = append(f.matching.patterns, routing.Topic(d.Name).Parts()...)
	}
	return f, nil
}

func (f *filter) isAll() bool {
	return f.within.isAll() && f.matching.isAll() && f.text == "" && !f.byHealth
}

func (f *filter) keeps(health census.Health, search, name string, destinations []message.Destination) bool {
	return (!f.byHealth || health == f.health) && (f.text == "" || strings.Contains(search, f.text)) &&
		(f.within.isAll() || f.within.has(name, destinations)) && (f.matching.isAll() || f.matching.has(name, destinations))
}

// seesRow is sees for a row of the census, and needs no lock.
func (o *Operator) seesRow(d *census.Destination) bool {
	if d.Guards[0].Kind.IsTemporary() {
		return o.watches(d.User)
	}
	return !slices.ContainsFunc(d.Guards, func(guard message.Destination) bool { return !o.session.User.MaySee(guard) })
}

// sourcesSeen returns what the user may know of a consumer's destinations, and whether it may know of the consumer at all.
func (o *Operator) sourcesSeen(c *census.Consumer, within *scope) (name string, visible bool) {
	if o.watches(c.User) {
		return c.Destination, true
	}
	user := o.session.User
	seen := slices.DeleteFunc(slices.Clone(c.Sources), func(d message.Destination) bool {
		askedFor := slices.ContainsFunc(within.patterns, func(p message.Destination) bool { return d.Covers(p) && user.MaySee(p) })
		return d.Kind.IsTemporary() || !user.MaySee(d) && !askedFor
	})
	if len(seen) == len(c.Sources) {
		return c.Destination, len(seen) > 0
	}
	return census.Join(seen), len(seen) > 0
}
