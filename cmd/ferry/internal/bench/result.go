package bench

import (
	"fmt"
	"strings"
	"time"
)

const barWidth = 40

// Result is what a run measured.
type Result struct {
	Size int64 `json:"size_bytes"`
	// Sent is timed to the broker's receipt, and Received from the send to the consumer.
	Sent     Flow `json:"sent"`
	Received Flow `json:"received"`
	// Unreceived counts the deliveries that were due and had not come when the run ended.
	Unreceived int64 `json:"unreceived"`
}

// Flow is one direction of a run.
type Flow struct {
	Messages       int64   `json:"messages"`
	Seconds        float64 `json:"seconds"`
	PerSecond      float64 `json:"messages_per_second"`
	BytesPerSecond float64 `json:"bytes_per_second"`
	Latency        Latency `json:"latency"`
}

func (r *run) result() *Result {
	result := &Result{Size: r.Size, Sent: r.flow(&r.confirmed, r.lastConfirmed.Load()), Received: r.flow(&r.received, r.lastReceived.Load())}
	_, copies := r.receivers()
	result.Unreceived = max(result.Sent.Messages*int64(copies)-result.Received.Messages, 0)
	return result
}

func (r *run) flow(h *histogram, end int64) Flow {
	f := Flow{Messages: h.count.Load(), Seconds: time.Duration(end).Seconds(), Latency: h.latency()}
	if f.Seconds > 0 {
		f.PerSecond = float64(f.Messages) / f.Seconds
		f.BytesPerSecond = f.PerSecond * float64(r.Size)
	}
	return f
}

// String returns the report for people.
func (r *Result) String() string {
	var out strings.Builder
	r.Sent.report(&out, "Sent", "send to confirmation")
	if r.Received.Messages > 0 {
		out.WriteByte('\n')
		r.Received.report(&out, "Received", "send to consumer")
	}
	if r.Unreceived > 0 {
		fmt.Fprintf(&out, "\nNot received when the run ended: %d\n", r.Unreceived)
	}
	return out.String()
}

func (f *Flow) report(out *strings.Builder, verb, span string) {
	l := &f.Latency
	fmt.Fprintf(out, "%s %d messages in %.1f s: %.0f msg/s, %.1f MiB/s\n", verb, f.Messages, f.Seconds, f.PerSecond, f.BytesPerSecond/(1<<20))
	fmt.Fprintf(out, "From %s: p50 %s, p90 %s, p99 %s, p99.9 %s, max %s\n",
		span, millis(l.P50), millis(l.P90), millis(l.P99), millis(l.P999), millis(l.Max))
	var tallest int64
	for _, b := range l.Histogram {
		tallest = max(tallest, b.Count)
	}
	for _, b := range l.Histogram {
		bar := strings.Repeat("#", int((b.Count*barWidth+tallest-1)/tallest))
		fmt.Fprintf(out, "  < %9s  %-*s %d\n", millis(b.Below), barWidth, bar, b.Count)
	}
}

func millis(ms float64) string {
	if ms >= 100 {
		return fmt.Sprintf("%.0f ms", ms)
	}
	return fmt.Sprintf("%.3g ms", ms)
}
