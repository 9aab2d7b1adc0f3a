// Package bridge measures a bridge between two ferry clusters against one cluster's own rate, and against a bridge
// between two ActiveMQs.
//
//	go test -tags external -run '^$' -bench . -benchtime 1x ./test/bench/bridge
//
// Each cluster of three nodes, or each ActiveMQ, is pinned to a processor of its own, which the clients share.
// ferry is timed from the first send to the last delivery. ActiveMQ's queue is filled first, so that its own slow
// sends do not count against its bridge.
package bridge
