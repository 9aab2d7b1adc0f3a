package listing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ferrymq/ferry/broker/report"
)

type row struct {
	key, text string
	figure    int
}

func (r *row) Key() string { return r.key }

var columns = Columns[*row]{
	"":       {},
	"figure": {Figure: func(r *row) float64 { return float64(r.figure) }},
	"text":   {Text: func(r *row) string { return r.text }},
}

func TestPagesAddUpToTheSortedList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var table Table[*row]
		var want []*row
		keep := func(r *row) bool { return r.figure != 3 }
		for _, n := range rapid.SliceOfDistinct(rapid.IntRange(0, 500), rapid.ID).Draw(t, "keys") {
			r := &row{fmt.Sprint("k ", n), rapid.SampledFrom([]string{"", "a b", "a%", "c"}).Draw(t, "text"), rapid.IntRange(0, 5).Draw(t, "figure")}
			if table.Add(r); n%3 == 0 {
				table.Rows()
			}
			if n%7 == 0 {
				table.Remove(r)
			} else if keep(r) {
				want = append(want, r)
			}
		}
		ask := report.Listing{Sort: rapid.SampledFrom([]string{"", "-", "figure", "-figure", "text", "-text"}).Draw(t, "sort"), Limit: rapid.IntRange(0, 4).Draw(t, "limit")}
		slices.SortFunc(want, func(a, b *row) int {
			first := map[string]int{"figure": b.figure - a.figure, "text": strings.Compare(a.text, b.text)}[strings.TrimPrefix(ask.Sort, "-")]
			return cmp.Or(first, strings.Compare(a.key, b.key))
		})
		if strings.HasPrefix(ask.Sort, "-") {
			slices.Reverse(want)
		}
		for _, byOffset := range []bool{false, true} {
			var got []*row
			for ask.After, ask.Offset = "", 0; ; {
				page, err := Pick(table.Rows(), keep, columns, ask)
				if err != nil || page.Total != len(want) {
					t.Fatalf("%+v gave a total of %d, want %d: %v", ask, page.Total, len(want), err)
				}
				if got = append(got, page.Items...); page.Next == "" {
					break
				} else if byOffset {
					ask.Offset = len(got)
				} else {
					ask.After = page.Next
				}
			}
			if !slices.Equal(got, want) {
				t.Fatalf("%+v listed %v, want %v", ask, got, want)
			}
		}
	})
}

func TestAnUnknownColumnIsAnsweredWithTheKnownOnes(t *testing.T) {
	if _, err := Pick(nil, nil, columns, report.Listing{Sort: "size"}); err == nil || !strings.Contains(err.Error(), "only by figure, text") {
		t.Error(err)
	}
}
