package transport

import (
	"fmt"
	"path"
	"strings"
)

// origins are patterns for the web pages that may open a WebSocket.
type origins []string

func parseOrigins(patterns []string) (origins, error) {
	var o origins
	for _, text := range patterns {
		pattern := strings.ToLower(strings.TrimSuffix(text, "/"))
		if host := withoutScheme(pattern); host == "" || strings.ContainsAny(host, "/?\\ ") {
			return nil, fmt.Errorf("allowed origin %q: want a scheme, host and port only, such as https://*.example.com", text)
		}
		// Brackets belong to IPv6 addresses, so * is the only wildcard.
		o = append(o, strings.ReplaceAll(pattern, "[", `\[`))
	}
	return o, nil
}

// allow reports whether a pattern matches origin. The request's own host counts for nothing,
// since a foreign page can point its name at this broker.
func (o origins) allow(origin string) bool {
	origin = strings.ToLower(origin)
	for _, pattern := range o {
		subject := origin
		if !strings.Contains(pattern, "://") {
			subject = withoutScheme(origin)
		}
		if matched, _ := path.Match(pattern, subject); matched || pattern == "*" {
			return true
		}
	}
	return false
}

func withoutScheme(origin string) string {
	if _, host, ok := strings.Cut(origin, "://"); ok {
		return host
	}
	return origin
}
