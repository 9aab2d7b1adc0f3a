// Package growth runs loads at two sizes, N and 10 N, against real nodes, and judges how their cost grows:
//
//	go test -tags external -run '^$' -bench . -benchtime 1x ./test/bench/growth
//	go test -run '^$' -bench Growth/fan-out -benchtime 1x ./test/bench/growth
//
// The same work may cost the leader twice the processor time with ten times as much standing by, and ten times the work
// may cost 12 times. No unrelated sender may wait over 100 ms. The row "branches" needs Java, and so the tag.
// Data is kept under TMPDIR. It runs on Linux.
package growth
