package api

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	defaultPort    = "8161"
	connectTimeout = 3 * time.Second
	answerTimeout  = time.Minute
	maxErrorSize   = 64 << 10
)

// Options says how to reach a cluster.
type Options struct {
	// Addresses are tried in turn until one takes the connection. Each is HOST:PORT, or a URL that
	// starts with http:// or https://.
	Addresses      []string
	User, Password string
	// TLS is for https, and makes that the default scheme.
	TLS *tls.Config
}

// Client calls the admin API. It is safe for concurrent use.
type Client struct {
	options Options
	http    *http.Client
}

// NewClient returns a Client, which connects anew for each call.
func NewClient(options Options) *Client {
	return &Client{options, &http.Client{Transport: &http.Transport{
		DialContext:           (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:       options.TLS,
		TLSHandshakeTimeout:   2 * connectTimeout,
		ResponseHeaderTimeout: answerTimeout,
		DisableKeepAlives:     true,
	}}}
}

// At returns a Client with the same credentials, for other addresses.
func (c *Client) At(addresses ...string) *Client {
	options := c.options
	options.Addresses = addresses
	return NewClient(options)
}

type call struct {
	method, path string
	query        url.Values
	body         any
	accept       string
}

func (c *Client) baseURL(address string) string {
	if strings.Contains(address, "://") {
		return strings.TrimSuffix(address, "/")
	}
	if _, _, err := net.SplitHostPort(address); err != nil {
		address = net.JoinHostPort(strings.Trim(address, "[]"), defaultPort)
	}
	if c.options.TLS != nil {
		return "https://" + address
	}
	return "http://" + address
}

// open returns the body of a successful answer. Only a failed dial moves on to the next
// address, so that nothing is done twice.
func (c *Client) open(ctx context.Context, call call) (io.ReadCloser, error) {
	var failures []error
	for _, address := range c.options.Addresses {
		request, err := c.newRequest(ctx, address, call)
		if err != nil {
			return nil, err
		}
		response, err := c.http.Do(request)
		if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
			failures = append(failures, fmt.Errorf("no ferry node answers at %s: %w", request.URL.Host, dial.Err))
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("the admin port at %s: %w", request.URL.Host, cmp.Or(errors.Unwrap(err), err))
		}
		if response.StatusCode >= http.StatusMultipleChoices {
			return nil, refusal(response)
		}
		return response.Body, nil
	}
	return nil, cmp.Or(errors.Join(failures...), errors.New("no admin address is given"))
}

func (c *Client) newRequest(ctx context.Context, address string, call call) (*http.Request, error) {
	var body bytes.Buffer
	if call.body != nil {
		if err := json.NewEncoder(&body).Encode(call.body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, call.method, c.baseURL(address)+"/api/v1/"+call.path+"?"+call.query.Encode(), &body)
	if err != nil {
		return nil, fmt.Errorf("the admin address is not HOST:PORT or a URL: %w", cmp.Or(errors.Unwrap(err), err))
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", cmp.Or(call.accept, "application/json"))
	if c.options.User != "" {
		request.SetBasicAuth(c.options.User, c.options.Password)
	}
	return request, nil
}

func refusal(response *http.Response) error {
	defer func() { _ = response.Body.Close() }()
	refused := &Error{Status: response.StatusCode}
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorSize))
	if json.Unmarshal(text, refused) != nil || refused.Text == "" {
		refused.Text = fmt.Sprintf("%s answered %s: %.200q", response.Request.URL.Host, response.Status, bytes.TrimSpace(text))
	}
	return refused
}

func fetch[T any](ctx context.Context, c *Client, call call) (answer T, err error) {
	body, err := c.open(ctx, call)
	if err != nil {
		return answer, err
	}
	defer func() { _ = body.Close() }()
	decoder := json.NewDecoder(body)
	decoder.UseNumber() // A long property does not fit a float.
	if err := decoder.Decode(&answer); err != nil {
		return answer, fmt.Errorf("reading the answer: %w", err)
	}
	return answer, nil
}

func get[T any](ctx context.Context, c *Client, path string, query url.Values) (T, error) {
	return fetch[T](ctx, c, call{method: http.MethodGet, path: path, query: query})
}

func post[T any](ctx context.Context, c *Client, path string, body any) (T, error) {
	return fetch[T](ctx, c, call{method: http.MethodPost, path: path, body: body})
}

func (c *Client) do(ctx context.Context, call call) error {
	_, err := fetch[struct{}](ctx, c, call)
	return err
}

func (c *Client) download(ctx context.Context, path string, query url.Values, w io.Writer) error {
	body, err := c.open(ctx, call{method: http.MethodGet, path: path, query: query})
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	_, err = io.Copy(w, body)
	return err
}
