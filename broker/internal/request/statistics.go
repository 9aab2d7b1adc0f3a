package request

import (
	"strings"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/operate"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	endWithEmpty   = statisticsDestination + ".List.End.With.Null"
	firstTimestamp = statisticsDestination + ".Include.First.Message.Timestamp"
	resetProperty  = statisticsBroker + ".Reset"
)

func (d *Desk) destinationStatistics(request *message.Message) error {
	name := strings.TrimPrefix(request.Destination.Name[len(statisticsDestination):], ".")
	pattern := message.Destination{Kind: request.Destination.Kind, Name: strings.ReplaceAll(name, endWithEmpty, "")}
	for _, s := range d.Operator.StatisticsWithin(pattern) {
		figures := d.figures(&s)
		figures.Set("destinationName", message.String(s.Destination.String()))
		if has(request, firstTimestamp) && s.Stored.Messages > 0 {
			figures.Set("firstMessageTimestamp", message.Long(d.Operator.Term.Now()-int64(s.Stored.OldestAge*1000)))
		}
		if err := d.reply(request, figures); err != nil {
			return err
		}
	}
	if pattern.Name != name || has(request, endWithEmpty) {
		return d.reply(request, nil)
	}
	return nil
}

func (d *Desk) brokerStatistics(request *message.Message) error {
	if has(request, resetProperty) {
		if err := d.Operator.ResetAllStatistics(); err != nil {
			return err
		}
	}
	var total operate.Statistic
	for _, kind := range []message.DestinationKind{message.Queue, message.Topic} {
		for _, s := range d.Operator.StatisticsWithin(message.Destination{Kind: kind, Name: ">"}) {
			total.Stored.Add(&s.Stored)
			total.Add(&s.Statistics)
		}
	}
	figures, limit, percent := d.figures(&total), d.Operator.Settings.Limits().MaxStoreSize, int64(0)
	if limit > 0 {
		percent = total.Stored.Bytes * 100 / limit
	}
	figures.Set("storeUsage", message.Long(total.Stored.Bytes))
	figures.Set("storeLimit", message.Long(limit))
	figures.Set("storePercentUsage", message.Int(int32(percent)))
	figures.Set("tempUsage", message.Long(0))
	figures.Set("tempLimit", message.Long(0))
	figures.Set("tempPercentUsage", message.Int(0))
	for _, unknown := range []string{"openwire", "stomp", "ssl", "stomp+ssl", "vm", "dataDirectory"} {
		figures.Set(unknown, message.String(""))
	}
	return d.reply(request, figures)
}

// figures has zeros for what only ActiveMQ's insides have, because its clients read those too.
func (d *Desk) figures(s *operate.Statistic) message.Properties {
	figures := d.origin()
	for _, f := range []struct {
		name  string
		value int64
	}{
		{"size", s.Stored.Messages}, {"enqueueCount", int64(s.Enqueued)}, {"dequeueCount", int64(s.Dequeued)}, {"dispatchCount", int64(s.Dispatched)},
		{"expiredCount", int64(s.Expired)}, {"inflightCount", s.Stored.InFlight}, {"averageMessageSize", s.Stored.Bytes / max(s.Stored.Messages, 1)},
		{"consumerCount", int64(s.Stored.Consumers)}, {"producerCount", int64(s.Producers)}, {"messagesCached", 0}, {"memoryUsage", 0}, {"memoryLimit", 0},
	} {
		figures.Set(f.name, message.Long(f.value))
	}
	figures.Set("memoryPercentUsage", message.Int(0))
	figures.Set("averageEnqueueTime", message.Double(s.Waits.Average()))
	figures.Set("minEnqueueTime", message.Double(float64(s.Waits.Least)))
	figures.Set("maxEnqueueTime", message.Double(float64(s.Waits.Most)))
	return figures
}

func (d *Desk) consumerStatistics(request *message.Message) error {
	page, err := d.Operator.ListConsumers(report.Listing{})
	consumers := page.Items
	for i := 0; i < len(consumers) && err == nil; i++ {
		c, figures := &consumers[i], d.origin()
		figures.Set("destinationName", message.String(message.ParseDestination(c.Destination).Name))
		figures.Set("clientId", message.String(c.ClientID))
		figures.Set("connectionId", message.String(c.Connection))
		figures.Set("selector", message.String(c.Selector))
		figures.Set("enqueueCounter", message.Long(int64(c.Delivered)))
		figures.Set("dispatchedCounter", message.Long(int64(c.Delivered)))
		figures.Set("dequeueCounter", message.Long(max(int64(c.Delivered)-int64(c.Unacknowledged), 0)))
		figures.Set("dispatchedQueueSize", message.Long(int64(c.Unacknowledged)))
		figures.Set("prefetchSize", message.Int(int32(c.Prefetch)))
		figures.Set("exclusive", message.Bool(c.Exclusive))
		err = d.reply(request, figures)
	}
	return err
}

func (d *Desk) origin() message.Properties {
	return message.Properties{{Name: "brokerName", Value: message.String(d.BrokerName)}, {Name: "brokerId", Value: message.String(d.BrokerID)}}
}

func (d *Desk) reply(request *message.Message, figures message.Properties) error {
	return d.Send(&message.Message{
		Destination: request.ReplyTo, CorrelationID: request.CorrelationID, Type: advisory.MessageType, Priority: message.DefaultPriority,
		Kind: message.MapBody, Body: message.AppendProperties(nil, figures),
	}, nil)
}
