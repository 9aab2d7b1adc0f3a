package migrate

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

const (
	schedulerAction = "AMQ_SCHEDULER_ACTION"
	// endOfJobs is the type of the message that a browse sends itself, to know when it has had all.
	endOfJobs = "ferry-migrate-end"
)

var management = message.Destination{Kind: message.Topic, Name: "ActiveMQ.Scheduler.Management"}

// scheduler browses and removes a broker's jobs, by messages to its management topic.
type scheduler struct {
	conn     *connection
	replies  message.Destination
	consumer codec.ConsumerInfo
	visit    func(*job) // nil once a browse has ended
	failure  error
}

// job is a scheduled message as a browse shows it. It is good only during the visit.
type job struct {
	id         string
	wire       *codec.Message
	properties message.Properties
}

func (c *connection) openScheduler() (*scheduler, error) {
	c.objects++
	s := &scheduler{conn: c, replies: message.Destination{Kind: message.TempQueue, Name: c.id + ":" + strconv.FormatInt(c.objects, 10)}}
	if err := c.request(&codec.DestinationInfo{Connection: codec.ConnectionID{Value: c.id}, Destination: s.replies}, nil); err != nil {
		return nil, err
	}
	s.consumer = codec.ConsumerInfo{Destination: s.replies, Prefetch: math.MaxInt16, DispatchAsync: true}
	return s, c.openConsumer(&s.consumer, s.heard)
}

func (s *scheduler) heard(w *codec.Message) {
	if w == nil {
		return
	}
	ack := &codec.MessageAck{Destination: s.replies, Consumer: s.consumer.ID, Kind: codec.IndividualAck, First: w.ID, Last: w.ID, Count: 1}
	var m message.Message
	s.failure = errors.Join(s.failure, s.conn.queue(ack), new(codec.Converter).FromWire(w, &m))
	if id, ok := m.Properties.Get(message.ScheduledJobID); w.JMSType == endOfJobs && !ok {
		s.visit = nil
	} else if ok && s.visit != nil {
		s.visit(&job{id: strings.Clone(id.String()), wire: w, properties: m.Properties})
	}
}

// browse visits the jobs that are due from one time to another, in Unix milliseconds, or all if the second is zero.
func (s *scheduler) browse(from, to int64, visit func(*job)) error {
	request := &message.Message{Destination: management, ReplyTo: s.replies}
	request.Properties.Set(schedulerAction, message.String("BROWSE"))
	if to != 0 {
		request.Properties.Set("ACTION_START_TIME", message.String(strconv.FormatInt(from, 10)))
		request.Properties.Set("ACTION_END_TIME", message.String(strconv.FormatInt(to, 10)))
	}
	s.visit = visit
	err := s.conn.send(request)
	if err == nil {
		err = s.conn.send(&message.Message{Destination: s.replies, Type: endOfJobs})
	}
	for err == nil && s.visit != nil {
		err = s.conn.await(patience, func() bool { return s.visit == nil || len(s.conn.output) > 16<<10 })
	}
	return errors.Join(err, s.failure)
}

func (s *scheduler) remove(id string) error {
	request := &message.Message{Destination: management}
	request.Properties.Set(schedulerAction, message.String("REMOVE"))
	request.Properties.Set(message.ScheduledJobID, message.String(id))
	return s.conn.send(request)
}

// probe schedules a message for its own replies, and looks whether that has become a job.
func (s *scheduler) probe() error {
	const aMinute = 60_000
	m := &message.Message{Destination: s.replies}
	m.Properties.Set(message.ScheduledDelay, message.Long(aMinute))
	var id string
	err := s.conn.send(m)
	if err == nil {
		err = s.browse(0, 0, func(j *job) {
			if j.wire.OriginalDestination == s.replies {
				id = j.id
			}
		})
	}
	switch {
	case err != nil:
		return err
	case id == "":
		return stopFor("ActiveMQ runs without schedulerSupport")
	default:
		return s.remove(id)
	}
}

func (s *scheduler) close() error {
	return errors.Join(s.conn.closeConsumer(s.consumer.ID), s.conn.request(&codec.DestinationInfo{
		Connection: codec.ConnectionID{Value: s.conn.id}, Destination: s.replies, Operation: codec.RemoveDestination,
	}, nil))
}
