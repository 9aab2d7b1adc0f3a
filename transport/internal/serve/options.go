package serve

import "time"

const defaultFrameTimeout = 30 * time.Second

// Options are the settings of one listener. Sizes are in bytes.
type Options struct {
	// MaxFrameSize bounds a whole frame, packet or command.
	MaxFrameSize int
	// MaxHeaderSize bounds the headers of a frame, and any frame from a client that has not logged in.
	MaxHeaderSize int
	// HandshakeTimeout is how long a client has to log in.
	HandshakeTimeout time.Duration
	// FrameTimeout is how long a frame that has begun may make no progress. Zero is 30 seconds.
	FrameTimeout time.Duration
	// MaxInactivity is the silence that OpenWire and AMQP ask clients not to exceed. Zero asks nothing.
	MaxInactivity time.Duration
	// DefaultKeepAlive stands in for the keep-alive of an MQTT client that names none.
	DefaultKeepAlive time.Duration
	// DefaultHeartBeat stands in for the heart-beat header of a STOMP client that sends none.
	DefaultHeartBeat [2]time.Duration
	// HeartBeatGrace is how many heart-beat intervals a STOMP client may stay silent.
	HeartBeatGrace float64
	// UpdateClusterClients tells OpenWire clients the addresses of all nodes.
	UpdateClusterClients bool
}

// DefaultOptions returns the settings of a listener that was given none.
func DefaultOptions() Options {
	return Options{
		MaxFrameSize:     100 << 20,
		MaxHeaderSize:    1 << 20,
		HandshakeTimeout: 10 * time.Second,
		MaxInactivity:    30 * time.Second,
		HeartBeatGrace:   2,
	}
}
