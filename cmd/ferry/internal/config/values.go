package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// A value reads one setting into the variable that it is bound to, and shows it as TOML.
type value struct {
	placeholder string // stands for the value in --help; empty for a switch
	shape       nodeKind
	read        func(r *reader, n *node) error
	show        func() string // nil if it is shown elsewhere
}

// scalar reads a single value. Quotes do not matter, as flags and variables have none.
func scalar(placeholder string, parse func(r *reader, text string) error, show func() string) value {
	return value{placeholder: placeholder, show: show, read: func(r *reader, n *node) error {
		switch {
		case n.kind != scalarNode:
			return errors.New("this takes a single value, not a list or a table")
		case strings.ContainsFunc(strings.TrimSpace(n.text), unicode.IsControl):
			return errors.New("the value holds a control character; " + backslashHint)
		}
		return parse(r, strings.TrimSpace(n.text))
	}}
}

func text(target *string, placeholder string) value {
	return scalar(placeholder,
		func(_ *reader, text string) error { *target = text; return nil },
		func() string { return Quote(*target) })
}

// path reads a file name. One in the config file is relative to that file.
func path(target *string, placeholder string) value {
	return scalar(placeholder, func(r *reader, text string) error {
		if *target = text; text != "" && r.file != "" && !filepath.IsAbs(text) {
			*target = filepath.Join(filepath.Dir(r.file), text)
		}
		return nil
	}, func() string { return Quote(*target) })
}

// checked adds conditions on the text of a scalar.
func checked(v value, checks ...func(string) error) value {
	read := v.read
	v.read = func(r *reader, n *node) error {
		err := read(r, n)
		for _, check := range checks {
			if err == nil {
				err = check(strings.TrimSpace(n.text))
			}
		}
		return err
	}
	return v
}

var secretDigest = regexp.MustCompile(`"\(hidden [0-9a-f]+\)"`)

// secret shows a digest in the place of a value. Config.String leaves out that too.
func secret(v value) value {
	show := v.show
	v.show = func() string {
		if shown := show(); shown == `""` {
			return shown
		}
		return fmt.Sprintf(`"(hidden %x)"`, sha256.Sum256([]byte(show())))
	}
	return v
}

func choice[T ~string](target *T, choices ...string) value {
	return scalar(strings.Join(choices, "|"), func(_ *reader, text string) error {
		if !slices.Contains(choices, strings.ToLower(text)) {
			return fmt.Errorf("%q is not a choice here%s", text, suggest(text, choices))
		}
		*target = T(strings.ToLower(text))
		return nil
	}, func() string { return Quote(string(*target)) })
}

func boolean(target *bool) value {
	return scalar("", func(_ *reader, text string) error {
		switch strings.ToLower(text) {
		case "true", "yes", "on", "1":
			*target = true
		case "false", "no", "off", "0":
			*target = false
		default:
			return fmt.Errorf("%q is neither true nor false", text)
		}
		return nil
	}, func() string { return strconv.FormatBool(*target) })
}

func number[T int | int64](target *T, least, most T) value {
	return scalar("N", func(_ *reader, text string) error {
		n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
		switch {
		case errors.Is(err, strconv.ErrSyntax):
			return fmt.Errorf("%q is not a whole number; write only digits, as in 20000", text)
		case err != nil || n > int64(most):
			return fmt.Errorf("%s is too large; the most is %d", text, most)
		case n < int64(least):
			return fmt.Errorf("%s is too small; the least is %d", text, least)
		}
		*target = T(n)
		return nil
	}, func() string { return fmt.Sprint(*target) })
}

func factor(target *float64) value {
	return scalar("X", func(_ *reader, text string) error {
		x, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(x) || x < 1 || x > 1000 {
			return fmt.Errorf("%q is not a number from 1 to 1000, such as 1.5", text)
		}
		*target = x
		return nil
	}, func() string { return fmt.Sprint(*target) })
}

func size[T int | int64](target *T, least, most T) value {
	return scalar("SIZE", func(_ *reader, text string) error {
		n, err := ParseSize(text)
		switch {
		case err != nil:
			return err
		case n > int64(most):
			return fmt.Errorf("%q is too large; the most is %s", text, FormatSize(int64(most)))
		case n < int64(least):
			return fmt.Errorf("%q is too small; the least is %s", text, FormatSize(int64(least)))
		}
		*target = T(n)
		return nil
	}, func() string {
		if *target < least {
			return `""` // It is not set.
		}
		return Quote(FormatSize(int64(*target)))
	})
}

func duration(target *time.Duration, least time.Duration) value {
	return scalar("TIME", func(_ *reader, text string) error {
		d, err := ParseDuration(text)
		if err == nil && d < least {
			err = fmt.Errorf("%q is too short; the least is %s", text, formatDuration(least))
		}
		*target = d
		return err
	}, func() string { return Quote(formatDuration(*target)) })
}

// orWord lets the texts that means accepts stand for a special number. A negative one is shown as the word.
func orWord[T ~int | ~int64](target *T, v value, word string, special T, means func(text string) bool) value {
	read, show := v.read, v.show
	v.read = func(r *reader, n *node) error {
		if means(n.text) {
			*target = special
			return nil
		}
		return read(r, n)
	}
	v.show = func() string {
		if *target < 0 {
			return Quote(word)
		}
		return show()
	}
	return v
}

// liftable lets "unlimited" or 0 stand for a policy's limit, which then overrides a wider policy's.
func liftable(target *int64, v value) value {
	return orWord(target, v, "unlimited", -1, func(text string) bool { return strings.EqualFold(text, "unlimited") || text == "0" })
}

// list reads a TOML array, or text with commas between the items.
func list(target *[]string, placeholder string, check func(string) error) value {
	return splitList(target, placeholder, func(text string) []string { return strings.Split(text, ",") }, check)
}

func splitList(target *[]string, placeholder string, split func(string) []string, check func(string) error) value {
	read := func(r *reader, n *node) error {
		items := n.items
		if n.kind != listNode {
			items = []*node{n}
		}
		*target = nil
		for _, item := range items {
			if item.kind != scalarNode {
				return errors.New(`this takes a list of texts, as in ["a", "b"]`)
			}
			for _, part := range split(item.text) {
				if part = strings.TrimSpace(part); part == "" {
					continue
				}
				if check != nil {
					r.report(item, check(part))
				}
				*target = append(*target, part)
			}
		}
		return nil
	}
	return value{placeholder: placeholder, shape: listNode, read: read, show: func() string { return QuoteList(*target) }}
}

// tables reads a table of named tables. As a flag or variable it is the inside of a TOML table.
func tables(read func(r *reader, name string, table *node)) value {
	return value{placeholder: "TOML", shape: tableNode, read: func(r *reader, n *node) error {
		if n.kind != tableNode {
			return fmt.Errorf("give each its own table, as in [%s.NAME]", r.key)
		}
		for _, name := range n.keys {
			inner, table := r.at(name), n.values[name]
			if table.kind != tableNode {
				inner.report(table, fmt.Errorf("give each its own table, as in [%s.NAME]", r.key))
				continue
			}
			read(inner, name, table)
		}
		return nil
	}}
}

// Quote returns text as a TOML string.
func Quote(text string) string {
	var quoted strings.Builder
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			quoted.WriteString(`\` + string(r))
		case unicode.IsControl(r):
			fmt.Fprintf(&quoted, `\u%04X`, r)
		default:
			quoted.WriteRune(r)
		}
	}
	return `"` + quoted.String() + `"`
}

// QuoteList returns texts as a TOML array.
func QuoteList(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = Quote(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// QuoteKey returns name as one part of a TOML key.
func QuoteKey(name string) string {
	const bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	if name != "" && strings.Trim(name, bare) == "" {
		return name
	}
	return Quote(name)
}
