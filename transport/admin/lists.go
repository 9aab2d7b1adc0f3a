package admin

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/ferrymq/ferry/broker"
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

// listing reads the parameters that every list takes.
func (r *request) listing() (ask report.Listing, err error) {
	query := r.URL.Query()
	ask = report.Listing{
		Within: query.Get("destination"), Search: query.Get("search"), State: report.Health(query.Get("state")),
		Sort: query.Get("sort"), After: query.Get("after"), AllTopics: query.Get("topics") == "all",
	}
	if ask.Offset, err = strconv.Atoi(cmp.Or(query.Get("offset"), "0")); err != nil || ask.Offset < 0 {
		return ask, refuse(http.StatusBadRequest, "the offset %.30q is not a whole number of rows", query.Get("offset"))
	}
	ask.Limit, err = r.limit(defaultListLength, maxListLength)
	return ask, err
}

func listOf[T any](page report.Page[T]) api.List[T] {
	return api.List[T]{Items: page.Items, Next: page.Next, Total: page.Total}
}

func list[T any](pick func(*broker.Admin, report.Listing) (report.Page[T], error)) endpoint {
	return func(r *request) (any, error) {
		ask, err := r.listing()
		if err != nil {
			return nil, err
		}
		page, err := pick(r.admin, ask)
		return listOf(page), err
	}
}

func listDestinations(r *request) (any, error) {
	ask, err := r.listing()
	if err != nil {
		return nil, err
	}
	page, totals, err := r.admin.ListDestinations(ask)
	return api.Destinations{List: listOf(page), Totals: totals, Traffic: r.admin.Traffic()}, err
}

func listDeadLetters(r *request) (any, error) {
	limit, err := r.limit(defaultListLength, maxListLength)
	if err != nil {
		return nil, err
	}
	groups, err := r.admin.DeadLetters(r.Context(), r.parameter("destination"))
	return api.List[report.DeadLetters]{Items: append([]report.DeadLetters{}, groups[:min(len(groups), limit)]...), Total: len(groups)}, err
}
