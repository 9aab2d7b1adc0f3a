package sqlstore

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// maxPostgresKey is what the text of an index entry may take there, in bytes, whether or not it compresses.
const maxPostgresKey = 2600

// keyRules say which keys the acks table can hold, and which it takes for equal. One row that it refused would fail every checkpoint.
type keyRules struct {
	maxBytes             int // zero for no limit but the columns'
	padsSpace, foldsCase bool
}

// readKeyRules asks MySQL how the table's own collation compares, since ActiveMQ or an earlier ferry may have made it.
func (t *transaction) readKeyRules() (rules keyRules, err error) {
	if t.postgres {
		return keyRules{maxBytes: maxPostgresKey}, nil
	}
	const column = "COALESCE(MAX(SUB_NAME), '')"
	statement := fmt.Sprintf("SELECT CONCAT(%s, 'a') = 'a ', CONCAT(%[1]s, 'a') = 'A' FROM %s WHERE 1 = 0", column, t.acks)
	_, err = t.query(statement, nil, []any{&rules.padsSpace, &rules.foldsCase}, nil)
	return rules, err
}

func (r keyRules) fold(text string) string {
	if r.padsSpace {
		text = strings.TrimRight(text, " ")
	}
	if !r.foldsCase {
		return text
	}
	// Collations that ignore case also ignore accents, and the older ones take all characters beyond U+FFFF for one.
	return strings.Map(func(c rune) rune {
		if unicode.Is(unicode.Mn, c) {
			return -1
		}
		return min(unicode.ToLower(c), 0xFFFF)
	}, norm.NFD.String(text))
}

// keySet is the keys of one checkpoint's rows.
type keySet struct {
	keyRules
	taken map[ackKey]ackKey // by how the table sees them
}

// take reports whether the table has room for a key beside those taken before.
func (s keySet) take(k ackKey) bool {
	if s.maxBytes > 0 && len(k.container)+len(k.client)+len(k.name) > s.maxBytes {
		return false
	}
	if !s.padsSpace && !s.foldsCase {
		return true
	}
	folded := ackKey{s.fold(k.container), s.fold(k.client), s.fold(k.name)}
	if first, ok := s.taken[folded]; ok {
		return first == k
	}
	s.taken[folded] = k
	return true
}
