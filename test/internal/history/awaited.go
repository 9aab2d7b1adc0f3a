package history

import "fmt"

// Awaited returns a check that passes once each message that is confirmed now has been delivered, in the queues that count.
func Awaited(r *Recorder, counts func(queue string) bool) func() error {
	type place struct {
		queue   string
		message ID
	}
	events := r.Events()
	targets, awaited := map[ID][]string{}, map[place]bool{}
	for _, e := range events {
		switch e.Kind {
		case Sending:
			targets[e.Message] = e.Queues
		case Confirmed:
			for _, queue := range targets[e.Message] {
				if counts(queue) {
					awaited[place{queue, e.Message}] = true
				}
			}
		}
	}
	read := 0
	return func() error {
		for _, e := range r.Events()[read:] {
			if read++; e.Kind == Delivered {
				delete(awaited, place{e.Queue, e.Message})
			}
		}
		for p := range awaited {
			return fmt.Errorf("%d messages have not come, such as %s in %s", len(awaited), p.message, p.queue)
		}
		return nil
	}
}
