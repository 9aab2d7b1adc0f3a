package codec

import "github.com/ferrymq/ferry/fsm/message"

// Command is an Object that may ask for a response.
type Command interface {
	Object
	Head() *Header
}

// Header starts every command.
type Header struct {
	CommandID        int32
	ResponseRequired bool
}

// Head implements Command.
func (h *Header) Head() *Header { return h }

func (h *Header) layout(c *coder) {
	c.int(&h.CommandID)
	c.bool(&h.ResponseRequired)
}

// KeepAliveInfo shows that an idle peer is still there.
type KeepAliveInfo struct{ Header }

// ShutdownInfo announces the end of the connection.
type ShutdownInfo struct{ Header }

// FlushCommand asks for nothing but its response.
type FlushCommand struct{ Header }

// ControlCommand is a relic that peers ignore.
type ControlCommand struct {
	Header
	Command string
}

func (v *ControlCommand) layout(c *coder) {
	v.Header.layout(c)
	c.string(&v.Command)
}

// BrokerInfo is how a broker introduces itself.
type BrokerInfo struct {
	Header
	ID                                   Object
	URL, Name                            string
	Peers                                []Object
	Slave, Master, FaultTolerant, Duplex bool
	NetworkConnection                    bool
	ConnectionNumber                     int64
	UploadURL, NetworkProperties         string
}

func (v *BrokerInfo) layout(c *coder) {
	v.Header.layout(c)
	c.object(&v.ID)
	c.string(&v.URL)
	c.array(&v.Peers)
	c.string(&v.Name)
	c.bool(&v.Slave)
	c.bool(&v.Master)
	c.bool(&v.FaultTolerant)
	c.bool(&v.Duplex)
	c.bool(&v.NetworkConnection)
	c.long(&v.ConnectionNumber)
	c.string(&v.UploadURL)
	c.string(&v.NetworkProperties)
}

// ConnectionInfo logs in.
type ConnectionInfo struct {
	Header
	ID                                        ConnectionID
	ClientID, Password, User                  string
	BrokerPath                                []Object
	MasterConnector, Manageable, ClientMaster bool
	FaultTolerant, FailoverReconnect          bool
	ClientIP                                  string
}

func (v *ConnectionInfo) layout(c *coder) {
	v.Header.layout(c)
	c.connectionID(&v.ID)
	c.string(&v.ClientID)
	c.string(&v.Password)
	c.string(&v.User)
	c.array(&v.BrokerPath)
	c.bool(&v.MasterConnector)
	c.bool(&v.Manageable)
	c.bool(&v.ClientMaster)
	c.bool(&v.FaultTolerant)
	c.bool(&v.FailoverReconnect)
	if c.Version >= 8 {
		c.string(&v.ClientIP)
	}
}

// ConnectionControl tells a failover client about other brokers.
type ConnectionControl struct {
	Header
	Close, Exit, FaultTolerant, Resume, Suspend bool
	ConnectedBrokers, ReconnectTo               string
	Rebalance                                   bool
	Token                                       []byte
}

func (v *ConnectionControl) layout(c *coder) {
	v.Header.layout(c)
	c.bool(&v.Close)
	c.bool(&v.Exit)
	c.bool(&v.FaultTolerant)
	c.bool(&v.Resume)
	c.bool(&v.Suspend)
	c.string(&v.ConnectedBrokers)
	c.string(&v.ReconnectTo)
	c.bool(&v.Rebalance)
	if c.Version >= 8 {
		c.bytes(&v.Token)
	}
}

// SessionInfo opens a JMS session.
type SessionInfo struct {
	Header
	ID SessionID
}

func (v *SessionInfo) layout(c *coder) {
	v.Header.layout(c)
	if c.nested(TypeSessionID, v.ID != SessionID{}) {
		v.ID.layout(c)
	}
}

// ProducerInfo opens a producer.
type ProducerInfo struct {
	Header
	ID            ProducerID
	Destination   message.Destination
	BrokerPath    []Object
	DispatchAsync bool
	WindowSize    int32
}

func (v *ProducerInfo) layout(c *coder) {
	v.Header.layout(c)
	c.producerID(&v.ID)
	c.destination(&v.Destination)
	c.array(&v.BrokerPath)
	c.bool(&v.DispatchAsync)
	c.int(&v.WindowSize)
}

// ProducerAck gives room back to a producer's window.
type ProducerAck struct {
	Header
	Producer ProducerID
	Size     int32
}

func (v *ProducerAck) layout(c *coder) {
	v.Header.layout(c)
	c.producerID(&v.Producer)
	c.int(&v.Size)
}

// Values of RemoveInfo.LastDelivered that name no message.
const (
	NoneDelivered    = -1
	UnknownDelivered = -2
)

// RemoveInfo closes a connection, session, producer or consumer.
type RemoveInfo struct {
	Header
	ID Object
	// LastDelivered is the broker sequence of the last message that the application saw.
	LastDelivered int64
}

func (v *RemoveInfo) layout(c *coder) {
	v.Header.layout(c)
	c.object(&v.ID)
	c.long(&v.LastDelivered)
}

// The operations of a DestinationInfo.
const (
	AddDestination    = 0
	RemoveDestination = 1
)

// DestinationInfo creates or deletes a destination. Inside an advisory it says that someone did.
type DestinationInfo struct {
	Header
	Connection  ConnectionID
	Destination message.Destination
	Operation   uint8
	Timeout     int64
	BrokerPath  []Object
}

func (v *DestinationInfo) layout(c *coder) {
	v.Header.layout(c)
	c.connectionID(&v.Connection)
	c.destination(&v.Destination)
	c.byte(&v.Operation)
	c.long(&v.Timeout)
	c.array(&v.BrokerPath)
}

// The steps of a TransactionInfo.
const (
	Begin = iota
	Prepare
	CommitOnePhase
	CommitTwoPhase
	Rollback
	Recover
	Forget
	End
)

// TransactionInfo takes a transaction one step further.
type TransactionInfo struct {
	Header
	Connection ConnectionID
	ID         TransactionID
	Step       uint8
}

func (v *TransactionInfo) layout(c *coder) {
	v.Header.layout(c)
	c.connectionID(&v.Connection)
	c.transactionID(&v.ID)
	c.byte(&v.Step)
}
