// Package listing picks one page of a list in any order, without sorting the rest.
package listing

import (
	"cmp"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/report"
)

// Column is an order of rows: by a figure, largest first, or by a text. With neither it is that of their keys.
type Column[R Row] struct {
	Figure func(R) float64
	Text   func(R) string
}

// Columns are a list's orders by name. The one with no name is its usual order.
type Columns[R Row] map[string]Column[R]

// place is where a row stands in an order, before its key is looked at.
type place struct {
	figure float64
	text   string
}

// order is a Column in one direction.
type order[R Row] struct {
	Column[R]
	sign int
}

func (o *order[R]) placeOf(row R) place {
	switch {
	case o.Figure != nil:
		return place{figure: o.Figure(row)}
	case o.Text != nil:
		return place{text: o.Text(row)}
	default:
		return place{}
	}
}

func (o *order[R]) compare(a, b place) int {
	switch {
	case a.figure > b.figure:
		return -o.sign
	case a.figure < b.figure:
		return o.sign
	case o.Text == nil:
		return 0
	default:
		return o.sign * strings.Compare(a.text, b.text)
	}
}

// cursor returns the text that stands for a row's place, which outlasts the row.
func (o *order[R]) cursor(p place, key string) string {
	switch {
	case o.Figure != nil:
		return strconv.FormatFloat(p.figure, 'f', -1, 64) + " " + key
	case o.Text != nil:
		return url.PathEscape(p.text) + " " + key
	default:
		return key
	}
}

func (o *order[R]) parseCursor(cursor string) (p place, key string, err error) {
	if cursor == "" || o.Figure == nil && o.Text == nil {
		return p, cursor, nil
	}
	value, key, ok := strings.Cut(cursor, " ")
	if o.Figure != nil {
		p.figure, err = strconv.ParseFloat(value, 64)
	} else {
		p.text, err = url.PathUnescape(value)
	}
	if !ok || err != nil {
		return p, "", refusal.Invalid.Errorf(`%.100q is not the "next" of a page in this order`, cursor)
	}
	return p, key, nil
}

func (columns Columns[R]) order(name string) (*order[R], error) {
	plain, reversed := strings.CutPrefix(strings.ToLower(strings.TrimSpace(name)), "-")
	column, ok := columns[plain]
	switch {
	case !ok:
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(columns)), func(name string) bool { return name == "" })
		return nil, refusal.Invalid.Errorf("this list cannot be sorted by %.50q, only by %s", name, strings.Join(names, ", "))
	case reversed:
		return &order[R]{column, -1}, nil
	default:
		return &order[R]{column, 1}, nil
	}
}

// candidate is a row that may be on the page. Its rank among all rows stands for its key.
type candidate struct {
	place
	rank int
}

// Pick returns the page that is asked for, of the rows that keep accepts. The rows must be in the order of their keys.
func Pick[R Row](rows []R, keep func(R) bool, columns Columns[R], ask report.Listing) (page report.Page[R], err error) {
	o, err := columns.order(ask.Sort)
	if err != nil {
		return page, err
	}
	after, afterKey, err := o.parseCursor(ask.After)
	if err != nil {
		return page, err
	}
	offset := min(max(ask.Offset, 0), len(rows))
	wanted := offset + min(cmp.Or(max(ask.Limit, 0), math.MaxInt32), len(rows))
	var best []candidate
	cut, behind := false, 0 // Once cut, best begins with as many rows as are wanted, in order.
	trim := func() {
		slices.SortFunc(best, func(a, b candidate) int { return cmp.Or(o.compare(a.place, b.place), a.rank-b.rank) })
		best, cut = best[:min(len(best), wanted)], true
	}
	at := func(rank int) R {
		if o.sign < 0 {
			return rows[len(rows)-1-rank]
		}
		return rows[rank]
	}
	for rank := range rows {
		row := at(rank)
		if !keep(row) {
			continue
		}
		page.Total++
		p := o.placeOf(row)
		if ask.After != "" && cmp.Or(o.compare(p, after), o.sign*strings.Compare(row.Key(), afterKey)) <= 0 {
			continue
		}
		if behind++; cut && o.compare(p, best[wanted-1].place) >= 0 {
			continue
		}
		if best = append(best, candidate{p, rank}); len(best) == 2*wanted {
			trim()
		}
	}
	trim()
	for _, c := range best[min(offset, len(best)):] {
		page.Items = append(page.Items, at(c.rank))
	}
	if behind > len(best) {
		last := best[len(best)-1]
		page.Next = o.cursor(last.place, at(last.rank).Key())
	}
	return page, nil
}

// Describe returns a page with each row as describe gives it.
func Describe[R, T any](page report.Page[R], describe func(R) T) report.Page[T] {
	described := report.Page[T]{Items: make([]T, len(page.Items)), Next: page.Next, Total: page.Total}
	for i, row := range page.Items {
		described.Items[i] = describe(row)
	}
	return described
}
