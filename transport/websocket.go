package transport

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/coder/websocket"

	"github.com/ferrymq/ferry/transport/internal/serve"
)

// maxRequestSize bounds the HTTP request that opens a WebSocket, cookies included.
const maxRequestSize = 64 << 10

// startWebSocket answers an HTTP request. The subprotocol picks the service, or else the first bytes do.
func (t *term) startWebSocket(p *port, conn *serve.Conn) (service, error) {
	var subprotocols []string
	for _, s := range p.services {
		subprotocols = append(subprotocols, s.Subprotocols...)
	}
	ws, err := t.upgrade(conn.Conn, subprotocols)
	if err != nil {
		return service{}, fmt.Errorf("WebSocket handshake: %w", err)
	}
	ws.SetReadLimit(-1) // Messages are read as a stream, and each protocol bounds its own frames.
	stream := &webSocket{Conn: conn.Conn, ws: ws}
	conn.Conn, conn.WebSocket, conn.NextMessage = stream, true, stream.nextMessage

	candidates := p.services
	for i, s := range p.services {
		if slices.ContainsFunc(s.Subprotocols, func(name string) bool { return strings.EqualFold(name, ws.Subprotocol()) }) {
			candidates = p.services[i : i+1]
		}
	}
	opening := lookAhead(conn)
	if opening.more() != nil {
		return service{}, errSilent
	}
	s, err := opening.detect(candidates)
	if err == nil {
		stream.text = s.TextMessages
	}
	return s, err
}

func (t *term) upgrade(conn net.Conn, subprotocols []string) (*websocket.Conn, error) {
	limited := &io.LimitedReader{R: conn, N: maxRequestSize}
	w := &response{conn: conn, input: bufio.NewReader(limited), header: http.Header{}}
	request, err := http.ReadRequest(w.input)
	switch {
	case err != nil && limited.N == 0:
		return nil, w.refuse(http.StatusRequestHeaderFieldsTooLarge, "the request is over the limit of %d bytes", maxRequestSize)
	case err != nil:
		// The parser's error would quote the request, which may hold a cookie or a token.
		return nil, w.refuse(http.StatusBadRequest, "the HTTP request is malformed or incomplete")
	case request.Header.Get("Upgrade") == "":
		w.header.Set("Upgrade", "websocket")
		return nil, w.refuse(http.StatusUpgradeRequired, "this is a message broker's client port, which speaks WebSocket but no other HTTP; the console is on the admin port")
	}
	for _, origin := range request.Header.Values("Origin") {
		if !t.origins.allow(origin) {
			return nil, w.refuse(http.StatusForbidden, "the origin %.200q is not among the allowed origins", origin)
		}
	}
	if offer := strings.Join(request.Header.Values("Sec-WebSocket-Protocol"), ","); offer != "" && !offersAny(offer, subprotocols) {
		return nil, w.refuse(http.StatusBadRequest, "no subprotocol on offer is served here: use one of %s", strings.Join(subprotocols, ", "))
	}
	// The origin was checked above, by a stricter rule than the library's.
	ws, err := websocket.Accept(w, request, &websocket.AcceptOptions{Subprotocols: subprotocols, InsecureSkipVerify: true})
	if err != nil {
		w.finish()
	}
	return ws, err
}

func offersAny(offer string, subprotocols []string) bool {
	for name := range strings.SplitSeq(offer, ",") {
		if slices.ContainsFunc(subprotocols, func(known string) bool { return strings.EqualFold(known, strings.TrimSpace(name)) }) {
			return true
		}
	}
	return false
}

// response is the http.ResponseWriter for a connection's one request.
type response struct {
	conn   net.Conn
	input  *bufio.Reader
	header http.Header
	status int
	body   bytes.Buffer
}

func (w *response) Header() http.Header         { return w.header }
func (w *response) WriteHeader(status int)      { w.status = status }
func (w *response) Write(p []byte) (int, error) { return w.body.Write(p) }

func (w *response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	_, err := w.conn.Write(w.encode())
	return w.conn, bufio.NewReadWriter(w.input, bufio.NewWriter(w.conn)), err
}

// refuse tells the client why, and returns the same as an error.
func (w *response) refuse(status int, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	http.Error(w, err.Error(), status)
	w.finish()
	return err
}

func (w *response) finish() {
	w.header.Set("Connection", "close")
	w.header.Set("Content-Length", fmt.Sprint(w.body.Len()))
	_, _ = w.conn.Write(w.encode()) // The connection is closed either way.
}

func (w *response) encode() []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, "HTTP/1.1 %d %s\r\n", w.status, http.StatusText(w.status))
	_ = w.header.Write(&out) // A Buffer takes everything.
	out.WriteString("\r\n")
	out.Write(w.body.Bytes())
	return out.Bytes()
}

// webSocket reads messages as one stream, and writes one for each Write. Deadlines are those of the
// connection underneath: the library's own would close it, and no last frame could be sent.
type webSocket struct {
	net.Conn
	ws      *websocket.Conn
	text    bool
	message io.Reader // the one being read
}

func (s *webSocket) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if s.message == nil {
			_, s.message, err = s.ws.Reader(context.Background())
		} else if n, err = s.message.Read(p); errors.Is(err, io.EOF) {
			s.message, err = nil, nil
		}
	}
	switch {
	case err == nil:
		return n, nil
	case websocket.CloseStatus(err) != -1:
		return 0, io.EOF
	default:
		return 0, err // Bytes that come with an error are still masked.
	}
}

func (s *webSocket) Write(p []byte) (int, error) {
	kind := websocket.MessageBinary
	if s.text && utf8.Valid(p) {
		kind = websocket.MessageText
	}
	if err := s.ws.Write(context.Background(), kind, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (s *webSocket) nextMessage(text bool) (io.WriteCloser, error) {
	if s.text && text {
		return s.ws.Writer(context.Background(), websocket.MessageText)
	}
	return s.ws.Writer(context.Background(), websocket.MessageBinary)
}

// CloseWrite makes the closing handshake.
func (s *webSocket) CloseWrite() error { return s.ws.Close(websocket.StatusNormalClosure, "") }
