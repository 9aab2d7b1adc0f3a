// Package standby measures what a standby 40 ms away costs the main site, how far it lags, and the gap of a planned switch:
//
//	go test -tags external -run '^$' -bench . -benchtime 1x ./test/bench/standby
//
// It needs Linux and root. All nodes share the machine, so throughput is compared by the processor time of the main site alone.
// -spell shortens each measurement.
package standby
