package codec

// Exception is a Java exception, which the peer instantiates by its class name. The zero value is null.
type Exception struct{ Class, Message string }

// String returns what Java's toString would.
func (e Exception) String() string {
	if e.Message == "" {
		return e.Class
	}
	return e.Class + ": " + e.Message
}

func (c *coder) exception(e *Exception) {
	if c.flag(*e != Exception{}) {
		c.string(&e.Class)
		c.string(&e.Message)
	}
}

// Response says that the command with the id CorrelationID succeeded.
type Response struct {
	Header
	CorrelationID int32
}

func (v *Response) layout(c *coder) {
	v.Header.layout(c)
	c.int(&v.CorrelationID)
}

// ExceptionResponse says that a command failed.
type ExceptionResponse struct {
	Response
	Exception Exception
}

func (v *ExceptionResponse) layout(c *coder) {
	v.Response.layout(c)
	c.exception(&v.Exception)
}

// IntegerResponse carries the vote on an XA branch.
type IntegerResponse struct {
	Response
	Result int32
}

func (v *IntegerResponse) layout(c *coder) {
	v.Response.layout(c)
	c.int(&v.Result)
}

// DataResponse carries any one object.
type DataResponse struct {
	Response
	Data Object
}

func (v *DataResponse) layout(c *coder) {
	v.Response.layout(c)
	c.object(&v.Data)
}

// DataArrayResponse lists the prepared XA branches.
type DataArrayResponse struct {
	Response
	Data []Object
}

func (v *DataArrayResponse) layout(c *coder) {
	v.Response.layout(c)
	c.array(&v.Data)
}

// ConnectionError reports a failure that no request is waiting to hear of.
type ConnectionError struct {
	Header
	Exception  Exception
	Connection ConnectionID
}

func (v *ConnectionError) layout(c *coder) {
	v.Header.layout(c)
	c.exception(&v.Exception)
	c.connectionID(&v.Connection)
}
