package admin

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/transport/admin/api"
)

const (
	defaultListLength = 1000
	maxListLength     = 10_000
)

func (r *request) parameter(name string) string { return r.URL.Query().Get(name) }

// limit returns the length of page that was asked for, lowered to most.
func (r *request) limit(usual, most int) (int, error) {
	text := r.parameter("limit")
	if text == "" {
		return usual, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 {
		return 0, refuse(http.StatusBadRequest, "the limit %.30q is not a positive whole number", text)
	}
	return min(limit, most), nil
}

// page returns the items that the request asks for, in the order of their keys.
func page[T any](r *request, items []T, key func(*T) string) (api.List[T], error) {
	list := api.List[T]{Items: []T{}}
	limit, err := r.limit(defaultListLength, maxListLength)
	if err != nil {
		return list, err
	}
	type keyed struct {
		key  string
		item *T
	}
	var later []keyed
	after, search := r.parameter("after"), strings.ToLower(r.parameter("search"))
	for i := range items {
		if k := key(&items[i]); k > after && (search == "" || strings.Contains(strings.ToLower(k), search)) {
			later = append(later, keyed{k, &items[i]})
		}
	}
	slices.SortFunc(later, func(a, b keyed) int { return strings.Compare(a.key, b.key) })
	if len(later) > limit {
		later, list.Next = later[:limit], later[limit-1].key
	}
	for _, entry := range later {
		list.Items = append(list.Items, *entry.item)
	}
	return list, nil
}

func listDestinations(r *request) (any, error) {
	destinations, err := r.admin.Destinations(r.parameter("destination"))
	if err != nil {
		return nil, err
	}
	answer := api.Destinations{Traffic: r.admin.Traffic()}
	for i := range destinations {
		answer.Totals.Add(&destinations[i].Counts)
	}
	answer.List, err = page(r, destinations, func(d *report.Destination) string { return d.Name })
	return answer, err
}

func listSubscriptions(r *request) (any, error) {
	return page(r, r.admin.Subscriptions(), func(s *report.Subscription) string { return s.Name })
}

func listConsumers(r *request) (any, error) {
	consumers, err := r.admin.Consumers(r.parameter("destination"))
	if err != nil {
		return nil, err
	}
	return page(r, consumers, func(c *report.Consumer) string { return c.Destination + " " + c.ID })
}

func listConnections(r *request) (any, error) {
	return page(r, r.admin.Connections(), func(c *report.Connection) string { return c.ID })
}

func listBranches(r *request) (any, error) {
	return page(r, r.admin.Branches(), func(b *report.Branch) string { return b.XID })
}

func why(r *request) (any, error) { return r.admin.Why(r.parameter("destination")) }
