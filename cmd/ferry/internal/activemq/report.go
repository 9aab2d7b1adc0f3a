package activemq

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
)

// A finding is a part of the XML that the config does not reflect.
type finding struct {
	line      int
	what, why string
	harmless  bool // ferry has no need of it
}

// skip reports something that will be different on ferry, and how. It makes a strict import fail.
func (im *importer) skip(e *element, what, why string) {
	im.report(finding{line: e.line, what: what, why: why})
}

// skipAttribute is skip for one attribute, which then needs no other mention.
func (im *importer) skipAttribute(e *element, name, why string) {
	e.attribute(name).settle()
	im.skip(e, describe(e, name), why)
}

// skipElement is skip for an element with all that is in it.
func (im *importer) skipElement(e *element, why string) {
	e.takeAll()
	im.skip(e, describe(e, ""), why)
}

// needless reports something that has no setting because ferry behaves the same without one, and why.
func (im *importer) needless(e *element, what, why string) {
	im.report(finding{line: e.line, what: what, why: why, harmless: true})
}

func (im *importer) report(f finding) {
	if !slices.Contains(im.findings, f) {
		im.findings = append(im.findings, f)
	}
}

func (im *importer) result(source string) Result {
	slices.SortStableFunc(im.findings, func(a, b finding) int { return a.line - b.line })
	var different, harmless []string
	for _, f := range im.findings {
		line := fmt.Sprintf("line %d: %s: %s", f.line, f.what, f.why)
		if f.harmless {
			harmless = append(harmless, line)
		} else {
			different = append(different, line)
		}
	}
	report := paragraph("Still to do:", im.toDo) + paragraph("Not carried over, so this will be different:", different) +
		paragraph("Not needed by ferry:", harmless)
	var text strings.Builder
	fmt.Fprintf(&text, "# Imported from %s. Check it with \"ferry config check\".\n%s\n", config.Quote(source), &im.out)
	for line := range strings.Lines(report) {
		text.WriteString("# " + line)
	}
	return Result{Config: text.String(), Report: report, Differences: len(different)}
}

func paragraph(title string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	text := title + "\n"
	for _, line := range lines {
		// Names from the XML must not break out of their comment.
		text += "  " + strings.Map(func(r rune) rune {
			if r < ' ' || r == 0x7F {
				return ' '
			}
			return r
		}, line) + "\n"
	}
	return text
}
