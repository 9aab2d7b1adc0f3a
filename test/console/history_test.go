//go:build external

package console

import (
	"testing"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/stomptest"
)

func TestAMessageIsTracedAndBroughtBack(t *testing.T) {
	c := harness.Start(t, harness.Options{Config: `history = "1h"`})
	conn := stomptest.Dial(t, c.Leader().Address)
	fill(conn, "orders", 2)
	b := open(t, "http://"+c.Leader().AdminAddress+"/"+pageOf("orders"))
	b.press(row("order-000") + "//button")
	b.click("//dialog", "Trace")
	b.shows("Found 1 message.")

	worker := conn.Subscribe("/queue/orders", "ack:client-individual")
	for _, m := range worker.Receive("order-000", "order-001") {
		worker.Settle("ACK", m)
	}
	worker.Call("DISCONNECT")
	b.fill("//*[@name='messageId']", "")
	b.fill("//*[@name='destination']", "orders")
	b.fill("//*[@name='selector']", "n = '1'\r")
	b.shows("Found 1 message.", "acknowledged")
	b.inspect("trace")
	b.click("", "Bring back…")
	b.confirm("Bring back")
	b.shows("Brought back 1 message.")
	expectBodies(t, c, "order-001", "orders")
}
