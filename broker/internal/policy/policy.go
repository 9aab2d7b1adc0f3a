package policy

import (
	"cmp"
	"math"
	"math/rand/v2"
	"time"

	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm/message"
)

// The values of Policy.WhenFull and Policy.DeadLetter.
const (
	Hold   = "hold"
	Refuse = "refuse"

	Shared     = "shared"
	Individual = "individual"
	Discard    = "discard"
)

// Policy is the rules for the destinations that Match covers. broker.Policy explains each of them.
type Policy struct {
	Match message.Destination

	MaxMessages int64
	MaxBytes    int64
	WhenFull    string
	HoldTimeout time.Duration

	MaxDeliveries      int
	RedeliveryDelay    time.Duration
	RedeliveryBackOff  float64
	MaxRedeliveryDelay time.Duration

	DeadLetter       string
	DeadLetterQueue  string
	DeadLetterPrefix string

	Ageing  time.Duration
	History time.Duration

	settings.Handling
}

// Default applies where no other policy has a setting.
var Default = Policy{
	WhenFull:           Hold,
	HoldTimeout:        10 * time.Second,
	RedeliveryBackOff:  1,
	MaxRedeliveryDelay: 24 * time.Hour,
	DeadLetter:         Shared,
	DeadLetterQueue:    "ActiveMQ.DLQ",
}

func (p *Policy) fillFrom(wider *Policy) {
	if p.DeadLetterPrefix != "" {
		p.NoDeadLetterPrefix = settings.Given(false)
	}
	*p = Policy{
		MaxMessages:        cmp.Or(p.MaxMessages, wider.MaxMessages),
		MaxBytes:           cmp.Or(p.MaxBytes, wider.MaxBytes),
		WhenFull:           cmp.Or(p.WhenFull, wider.WhenFull),
		HoldTimeout:        cmp.Or(p.HoldTimeout, wider.HoldTimeout),
		MaxDeliveries:      cmp.Or(p.MaxDeliveries, wider.MaxDeliveries),
		RedeliveryDelay:    cmp.Or(p.RedeliveryDelay, wider.RedeliveryDelay),
		RedeliveryBackOff:  cmp.Or(p.RedeliveryBackOff, wider.RedeliveryBackOff),
		MaxRedeliveryDelay: cmp.Or(p.MaxRedeliveryDelay, wider.MaxRedeliveryDelay),
		DeadLetter:         cmp.Or(p.DeadLetter, wider.DeadLetter),
		DeadLetterQueue:    cmp.Or(p.DeadLetterQueue, wider.DeadLetterQueue),
		DeadLetterPrefix:   cmp.Or(p.DeadLetterPrefix, wider.DeadLetterPrefix),
		Ageing:             cmp.Or(p.Ageing, wider.Ageing),
		History:            cmp.Or(p.History, wider.History),
		Handling:           p.Handling,
	}
	p.FillFrom(&wider.Handling)
}

// HistoryWithin returns how long what happens to a message is kept.
func (p *Policy) HistoryWithin(limits *Limits) time.Duration {
	return max(cmp.Or(p.History, limits.History), 0)
}

// DelayAfter returns the wait after a message's nth failed delivery.
func (p *Policy) DelayAfter(failures int) time.Duration {
	if p.RedeliveryDelay <= 0 {
		return 0
	}
	delay := float64(p.RedeliveryDelay) * math.Pow(max(p.RedeliveryBackOff, 1), float64(failures-1))
	if later := p.LaterRedeliveryDelay.Value; later > 0 && failures > 1 {
		delay = float64(later) * math.Pow(max(p.RedeliveryBackOff, 1), float64(failures-2))
	}
	delay = min(delay, float64(max(p.MaxRedeliveryDelay, 0)))
	if percent := p.RedeliveryJitter.Value; percent > 0 && failures > 1 {
		delay *= 1 + float64(percent)/100*(2*rand.Float64()-1)
	}
	return time.Duration(delay)
}
