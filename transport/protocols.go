package transport

import (
	"github.com/ferrymq/ferry/transport/internal/amqp"
	"github.com/ferrymq/ferry/transport/internal/mqtt"
	"github.com/ferrymq/ferry/transport/internal/openwire"
	"github.com/ferrymq/ferry/transport/internal/serve"
	"github.com/ferrymq/ferry/transport/internal/stomp"
)

// protocols lists every way for clients to reach the broker.
var protocols = []serve.Protocol{
	stomp.Protocol,
	openwire.Protocol,
	amqp.Protocol,
	mqtt.Protocol,
}
