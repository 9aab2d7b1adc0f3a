// Package jolokia speaks Jolokia, the JSON protocol for JMX, over any set of beans.
package jolokia

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The versions of Jolokia whose requests and answers these are.
const (
	agentVersion    = "2.1.0"
	protocolVersion = "8.0"
)

// Agent answers calls.
type Agent struct {
	// Beans returns at least the beans that match a name or pattern.
	Beans func(Name) []Bean
	// Changed is told of each operation that has been run.
	Changed func(bean Name, operation string, err error)
	// StatusOf returns the HTTP status that stands for an error of an operation.
	StatusOf func(error) int
	Version  string
}

// exception is a failure under the name that a Java agent would give it.
type exception struct {
	status      int
	class, text string
}

func (e *exception) Error() string { return e.text }

func failure(status int, class, format string, args ...any) error {
	return &exception{status, class, fmt.Sprintf(format, args...)}
}

// Invalid returns the error for a request that is wrong in itself.
func Invalid(format string, args ...any) error {
	return failure(400, "java.lang.IllegalArgumentException", format, args...)
}

// Answer returns the body of the answer to a call. Failures are in it too, since its HTTP status is always 200.
func (a *Agent) Answer(call *Call) any {
	answers := make([]any, len(call.requests))
	for i := range call.requests {
		r := &call.requests[i]
		value, err := a.serve(call, r)
		answer := map[string]any{"status": 200, "value": value, "timestamp": time.Now().Unix()}
		if err != nil {
			answer = a.Failure(err)
		}
		if call.option(r, "includeRequest") != "false" {
			answer["request"] = r
		}
		answers[i] = answer
	}
	if call.bulk {
		return answers
	}
	return answers[0]
}

// Failure returns the answer to a request that failed.
func (a *Agent) Failure(err error) map[string]any {
	e, ok := errors.AsType[*exception](err)
	if !ok {
		e = &exception{500, "javax.management.MBeanException", err.Error()}
		switch status := a.StatusOf(err); status {
		case 400, 404:
			e.status, e.class = status, "java.lang.IllegalArgumentException"
		case 403:
			e.status, e.class = status, "java.lang.SecurityException"
		}
	}
	return map[string]any{"status": e.status, "error_type": e.class, "error": e.class + " : " + e.text}
}

func (c *Call) option(r *Request, name string) string {
	if value, ok := r.Config[name]; ok {
		return fmt.Sprint(value)
	}
	return c.query.Get(name)
}

func (a *Agent) serve(call *Call, r *Request) (any, error) {
	switch {
	case r.Target != nil:
		return nil, Invalid("this agent is no proxy: leave the target out")
	case r.Type == "version":
		info := map[string]string{"product": "ferry", "vendor": "ferry", "version": a.Version}
		details := map[string]string{"server_product": "ferry", "server_vendor": "ferry", "server_version": a.Version} // where Jolokia 2 has them
		return map[string]any{"agent": agentVersion, "protocol": protocolVersion, "info": info, "details": details, "config": map[string]string{}}, nil
	case r.Type == "list":
		depth, _ := strconv.Atoi(call.option(r, "maxDepth")) // Without one there is no limit.
		return a.list(splitPath(r.Path), depth)
	case !slices.Contains([]string{"read", "search", "exec"}, r.Type):
		return nil, Invalid("requests of type %.30q are not served, only read, search, list, exec and version", r.Type)
	}
	name, err := parseName(r.MBean)
	if err != nil {
		return nil, err
	}
	r.MBean = name.String()
	beans := a.find(name)
	switch {
	case r.Type == "search":
		names := make([]string, len(beans))
		for i, b := range beans {
			names[i] = b.Name.String()
		}
		slices.Sort(names)
		return slices.Compact(names), nil
	case len(beans) == 0:
		return nil, failure(404, "javax.management.InstanceNotFoundException", "%.300s", name)
	case r.Type == "read":
		value, err := read(r, name, beans, call.option(r, "ignoreErrors") == "true")
		if err != nil {
			return nil, err
		}
		return follow(value, splitPath(r.Path))
	case name.isPattern() || len(beans) > 1:
		return nil, Invalid("an operation needs the name of one bean, which %.300q is not", name)
	}
	value, err := beans[0].invoke(r.Operation, r.Arguments)
	a.Changed(name, r.Operation, err)
	return value, err
}

func (a *Agent) find(name Name) []Bean {
	return slices.DeleteFunc(a.Beans(name), func(b Bean) bool { return !name.matches(b.Name) })
}

func read(r *Request, name Name, beans []Bean, ignoreErrors bool) (any, error) {
	names, listed := r.attributes()
	all, missing := map[string]any{}, ""
	for _, b := range beans {
		values, wanted := map[string]any{}, names
		if len(names) == 0 {
			wanted = b.attributeNames()
		}
		for _, attribute := range wanted {
			if value, ok := b.attribute(attribute); ok {
				values[attribute] = value
			} else {
				missing = attribute
			}
		}
		switch {
		case name.isPattern() && len(values) > 0:
			all[b.Name.String()] = values
		case name.isPattern(), missing != "" && (!ignoreErrors || !listed):
		case listed:
			return values, nil
		default:
			return values[names[0]], nil
		}
	}
	if len(all) == 0 {
		return nil, failure(404, "javax.management.AttributeNotFoundException", "No such attribute: %.100s", missing)
	}
	return all, nil
}

func (a *Agent) list(path []string, depth int) (any, error) {
	pattern := Name{Domain: "*", open: true}
	if len(path) > 1 {
		var err error
		if pattern, err = parseName(path[0] + ":" + path[1]); err != nil {
			return nil, err
		}
		path[1] = pattern.keys()
	}
	domains, kinds := map[string]any{}, map[string]any{}
	for _, b := range a.find(pattern) {
		if domains[b.Name.Domain] == nil {
			domains[b.Name.Domain] = map[string]any{}
		}
		if kinds[b.class()] == nil { // Thousands of queues share one description.
			kinds[b.class()] = b.describe()
		}
		domains[b.Name.Domain].(map[string]any)[b.Name.keys()] = kinds[b.class()]
	}
	value, err := follow(domains, path)
	if depth > 0 {
		value = prune(value, depth)
	}
	return value, err
}

// prune puts the number 1, as Jolokia does, in the place of what lies deeper.
func prune(value any, depth int) any {
	inner, ok := value.(map[string]any)
	switch {
	case !ok:
		return value
	case depth == 0:
		return 1
	}
	pruned := make(map[string]any, len(inner))
	for key := range inner {
		pruned[key] = prune(inner[key], depth-1)
	}
	return pruned
}

// follow returns the part of a value that a path names.
func follow(value any, path []string) (any, error) {
	if len(path) == 0 {
		return value, nil
	}
	if inner, ok := value.(map[string]any); ok && inner[path[0]] != nil {
		return follow(inner[path[0]], path[1:])
	}
	encoded, err := json.Marshal(value)
	for _, step := range path {
		var fields map[string]json.RawMessage
		var items []json.RawMessage
		if i, notIndex := strconv.Atoi(step); notIndex == nil && json.Unmarshal(encoded, &items) == nil && i >= 0 && i < len(items) {
			encoded = items[i]
		} else if json.Unmarshal(encoded, &fields) == nil && fields[step] != nil {
			encoded = fields[step]
		} else {
			return nil, failure(404, "javax.management.AttributeNotFoundException", "there is nothing at the path %.200q", strings.Join(path, "/"))
		}
	}
	return json.RawMessage(encoded), err
}
