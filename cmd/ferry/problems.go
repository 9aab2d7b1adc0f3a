package main

import (
	"fmt"
	"strings"

	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
	"github.com/ferrymq/ferry/transport/admin/api"
)

// printFindings ends a status with its panels and then its problems, which so stay on the screen.
func printFindings(r *adminRun, status *api.Status) error {
	for _, panel := range status.Panels {
		if err := r.print(nil, "", strings.TrimSuffix(panel.Title+": "+panel.Note, ": ")); err != nil {
			return err
		}
		if len(panel.Rows) == 0 {
			continue
		}
		table := display.NewTable(r.out, cells(panel.Columns, strings.ToUpper)...)
		for _, row := range panel.Rows {
			table.Row(cells(row, strings.TrimSpace)...)
		}
		if err := table.Flush(); err != nil {
			return err
		}
	}
	if status.Problems == nil { // The node is of a release that looks for none.
		return nil
	}
	lines := []string{""}
	for _, p := range status.Problems {
		if lines = append(lines, fmt.Sprintf("%-8s %s", strings.ToUpper(string(p.Severity)), p.Text)); p.Advice != "" {
			lines = append(lines, "         "+p.Advice)
		}
	}
	if len(status.Problems) == 0 {
		lines = append(lines, "No problems.")
	}
	return r.print(nil, lines...)
}

func cells(texts []string, form func(string) string) []any {
	row := make([]any, len(texts))
	for i, text := range texts {
		row[i] = form(text)
	}
	return row
}
