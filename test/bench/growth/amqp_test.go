//go:build linux

package growth

import (
	"fmt"
	"strings"

	"github.com/Azure/go-amqp"
)

func deadLetters(r *run, n int) {
	ctx := r.Context()
	r.pour(r.dial(), n, func(int) string { return sendFrame("/queue/orders", "bad") })
	conn, err := amqp.Dial(ctx, "amqp://"+r.leader.Address, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
	r.must(err)
	defer conn.Close()
	session, err := conn.NewSession(ctx, nil)
	r.must(err)
	r.measure("dead letters with a 900-byte reason each", moreWork, func() {
		receiver, err := session.NewReceiver(ctx, "orders", &amqp.ReceiverOptions{Credit: 1000})
		r.must(err)
		for i := range n {
			m, err := receiver.Receive(ctx, nil)
			r.must(err)
			r.must(receiver.RejectMessage(ctx, m, &amqp.Error{Condition: "app:bad", Description: fmt.Sprint(i, strings.Repeat("x", 890))}))
		}
		r.awaitDepth("ActiveMQ.DLQ", n)
	})
	if cause := r.dial().Subscribe("/queue/ActiveMQ.DLQ").Expect("MESSAGE").Headers["dlqDeliveryFailureCause"]; !strings.Contains(cause, " 0xxx") {
		r.Errorf("the first dead letter has the reason %q", cause)
	}
}
