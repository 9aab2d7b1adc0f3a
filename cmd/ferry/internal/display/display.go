// Package display prints tables, figures and progress for people at a terminal.
package display

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Safe escapes whatever could move the cursor, change colours or reorder a line.
func Safe(text string) string {
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			safe.WriteRune(r)
		} else {
			quoted := strconv.Quote(text[:size])
			safe.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return safe.String()
}

// Shorten cuts text to a number of characters.
func Shorten(text string, length int) string {
	if utf8.RuneCountInString(text) <= length {
		return text
	}
	return string([]rune(text)[:length-1]) + "…"
}

// JSON prints a value through SafeJSON.
func JSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(SafeJSON{w})
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// SafeJSON writes whole JSON texts, with the characters that Safe escapes as JSON's own escapes.
type SafeJSON struct{ To io.Writer }

func (s SafeJSON) Write(text []byte) (int, error) {
	var safe strings.Builder
	for _, r := range string(text) {
		if r == '\n' || unicode.IsGraphic(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(s.To, safe.String())
	return len(text), err
}

// Table aligns rows under a heading.
type Table struct{ out *tabwriter.Writer }

// NewTable starts a table. Nothing is printed before Flush.
func NewTable(w io.Writer, headings ...any) Table {
	table := Table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	table.Row(headings...)
	return table
}

// Row adds a row. Its cells are made Safe, and an empty one becomes a dash, so that fields can be counted.
func (t Table) Row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if texts[i] = Safe(fmt.Sprint(cell)); texts[i] == "" {
			texts[i] = "-"
		}
	}
	_, _ = fmt.Fprintln(t.out, strings.Join(texts, "\t")) // It only fills a buffer.
}

// Flush prints the table.
func (t Table) Flush() error { return t.out.Flush() }

// Bytes writes a size in binary units.
func Bytes(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%dB", n)
	}
	size, unit := float64(n)/1024, 0
	for ; size >= 1024; unit++ {
		size /= 1024
	}
	return fmt.Sprintf("%.1f%ciB", size, "KMGTPE"[unit])
}

// Age writes a number of seconds as a duration, or nothing for zero.
func Age(seconds float64) string {
	if seconds == 0 {
		return ""
	}
	return (time.Duration(seconds) * time.Second).String()
}

// Time writes a local time, or nothing for the zero time.
func Time(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.RFC3339)
}

// Count writes a number with its noun.
func Count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
