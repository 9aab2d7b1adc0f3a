package serve

import "net"

// LimitRelayBuffers is LimitSendBuffer for a relay's two sockets. A relay cannot tell which clients
// consume at most once, so it does this for all. It bounds what waits, and not what is in transit to the client.
func LimitRelayBuffers(fromLeader, toClient *net.TCPConn) {
	if fromLeader != nil {
		_ = fromLeader.SetReadBuffer(smallSendBuffer) // Fails only on a closed connection.
	}
	limitUnsent(toClient)
}
