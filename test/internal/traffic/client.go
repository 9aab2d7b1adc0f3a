package traffic

import (
	"context"
	"net"
	"strings"

	"github.com/ferrymq/ferry/test/internal/history"
	ferry "github.com/ferrymq/ferry/transport/client"
)

// sendByClient leaves failing over and resending to ferry's own client, which makes its own connections.
func sendByClient(ctx context.Context, c *client, unused net.Conn) error {
	_ = unused.Close()
	sender, err := ferry.Dial(ctx, strings.Join(c.addresses, ","), ferry.Options{HeartBeat: silence / 3, Host: c.options.Host})
	if err != nil {
		return err
	}
	defer sender.Close(ctx)
	for c.rest(ctx) {
		var confirmations []*ferry.Confirmation
		var run []message
		for range 1 + c.random.IntN(3) {
			priority := c.random.IntN(10)
			m := c.compose(history.Event{Queues: []string{"backlog"}, Priority: priority})
			confirmation, err := sender.SendAsync(ctx, "/queue/backlog", m.body, ferry.Priority(priority))
			if err != nil {
				return err
			}
			confirmations, run = append(confirmations, confirmation), append(run, m)
		}
		for i, confirmation := range confirmations {
			if err := confirmation.Wait(ctx); err != nil {
				c.lastError.Store(err.Error())
			} else {
				c.confirm(run[i])
			}
		}
	}
	return nil
}
