package codec

import (
	"math"

	"github.com/ferrymq/ferry/fsm/message"
)

// The types that pass only between the brokers of a network.
const (
	TypeNetworkBridgeFilter    Type = 91
	TypeBrokerSubscriptionInfo Type = 92
)

// NetworkBridgeFilter is the AdditionalPredicate of a consumer that a bridge of ActiveMQ's has opened.
type NetworkBridgeFilter struct {
	Broker                  Object // a *BrokerID: where the bridge leads
	MessageTTL, ConsumerTTL int32
}

// Type implements Object.
func (*NetworkBridgeFilter) Type() Type { return TypeNetworkBridgeFilter }

func (v *NetworkBridgeFilter) layout(c *coder) {
	if c.Version < 10 {
		c.int(&v.MessageTTL)
		store(c, &v.ConsumerTTL, v.MessageTTL)
		c.object(&v.Broker)
		return
	}
	c.object(&v.Broker)
	c.int(&v.MessageTTL)
	c.int(&v.ConsumerTTL)
}

// SubscriptionsVersion is the first version that has BrokerSubscriptionInfo.
const SubscriptionsVersion = 12

// BrokerSubscriptionInfo lists a broker's durable subscriptions, for a bridge with syncDurableSubs.
type BrokerSubscriptionInfo struct {
	Header
	ID            Object
	Name          string
	Subscriptions []Object // each a *ConsumerInfo
}

// Type implements Object.
func (*BrokerSubscriptionInfo) Type() Type { return TypeBrokerSubscriptionInfo }

func (v *BrokerSubscriptionInfo) layout(c *coder) {
	v.Header.layout(c)
	c.object(&v.ID)
	c.string(&v.Name)
	if c.reading && c.depth == 0 {
		// The list may be long. No object takes less than a byte, so the frame's size still bounds it.
		c.objects -= min(len(c.data), 8*math.MaxInt16)
	}
	c.array(&v.Subscriptions)
}

// BrokerPath returns the ids of the brokers that m has left by a bridge, the first one first.
func BrokerPath(m *message.Message) []string {
	if m.Origin != message.OpenWire || len(m.Native) == 0 {
		return nil
	}
	n, err := decodeNative(m.Native)
	if err != nil {
		return nil
	}
	return BrokerIDs(n.BrokerPath)
}

// BrokerIDs returns the texts of a path, which point into its frame.
func BrokerIDs(path []Object) (ids []string) {
	for _, o := range path {
		if id, ok := o.(*BrokerID); ok {
			ids = append(ids, id.Value)
		}
	}
	return ids
}

// PathOf is the reverse of BrokerIDs.
func PathOf(ids []string) (path []Object) {
	for _, id := range ids {
		path = append(path, &BrokerID{Value: id})
	}
	return path
}

// OfferedByFerry reports whether a peer's first frame is a ferry's.
func OfferedByFerry(frame []byte) bool {
	o, _ := Format{}.Decode(frame)
	info, ok := o.(*WireFormatInfo)
	if !ok {
		return false
	}
	properties, _ := decodeMap(nil, info.Properties, maxProperties)
	provider, _ := properties.Get("ProviderName")
	return provider.String() == "ferry"
}
