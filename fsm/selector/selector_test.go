package selector

import (
	"math"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ferrymq/ferry/fsm/message"
)

func sample(origin message.Protocol) *message.Message {
	m := &message.Message{
		Origin: origin, Serial: 7, Priority: 6, Persistent: true, Timestamp: 1000, Type: "order", GroupID: "g",
		ContentType: "text/plain", Destination: message.ParseDestination("orders"),
	}
	for name, v := range map[string]message.Value{
		"city": message.String("O'Fallon"), "world": message.String("a世b"), "sku": message.String("x_10%"),
		"nine": message.String("9"), "ten": message.String("10"), "rush": message.String("True"),
		"empty": message.String(""), "x-y": message.String("z"), "JMSXUserID": message.String("ann"),
		"qty": message.Int(5), "small": message.Byte(-3), "big": message.Long(math.MaxInt64),
		"low": message.Long(math.MinInt64), "price": message.Float(1.1), "half": message.Double(0.5),
		"nan": message.Double(math.NaN()), "on": message.Bool(true), "off": message.Bool(false),
		"raw": message.Bytes([]byte("9")), "nothing": {}, "größe": message.Short(2), "$a_1": message.Int(1),
	} {
		m.Properties.Set(name, v)
	}
	return m
}

var typedCases = map[truth][]string{
	yes: {
		"TRUE", "on", "NOT off", "not not on", "on = true", "off <> TRUE", "qty > 1 = TRUE", "(on)", "on /* c */ AND on",
		"qty = 5", "qty = 5.0", "qty = 5L", "qty = 0x5", "qty = 0b101", "qty + 3 = 010", "qty = 5.", "qty = .5e1", "qty = 50E-1d",
		"qty * 200 = 1_000", "price = 1.1f", "price > 1.1", "small = -3", "-small = +3", "- -qty = 5", "qty--1 = 6",
		"big = 9223372036854775807", "big > 9223372036854775806", "low = -9223372036854775808", "0xFFFFFFFFFFFFFFFFL = -1",
		"1 + 2 * 3 = 7", "(1 + 2) * 3 = 9", "10 - 2 - 3 = qty", "qty / 2 = 2.5", "qty % 2 = 1", "qty / 0 > big", "low % -1 = 0",
		"half % 0.3 < 0.3", "nan <> nan", "qty <> 'five'", "größe = 2", "$a_1 = 1",
		"qty BETWEEN 5 AND 5", "qty NOT BETWEEN 6 AND 9", "qty NOT BETWEEN absent AND 4", "qty between 1 and 9 and on",
		"city = 'O''Fallon'", "empty = ''", "ten < nine", "city IN ('a', 'O''Fallon')", "city NOT IN ('a')",
		"city LIKE 'O%'", "world LIKE 'a_b'", "world LIKE '%_b'", "empty LIKE '%'", "city NOT LIKE 'o%'",
		"sku LIKE 'x!_10!%' ESCAPE '!'", `sku LIKE '%\%' ESCAPE '\'`, "sku NOT LIKE 'x%' ESCAPE 'x'", "city LIKE 'O''Fa%' ESCAPE 'F'",
		"absent IS NULL", "nothing IS NULL", "raw IS NOT NULL", "City IS NULL", "qty + absent IS NULL",
		"absent = 1 OR on", "off AND off OR on", "NOT qty = 6", `"x-y" = 'z'`, `"and" IS NULL`,
		"JMSPriority = 6", "JMSDeliveryMode = 'PERSISTENT'", "JMSTimestamp = 1000", "JMSExpiration = 0", "JMSType = 'order'",
		"JMSCorrelationID IS NULL", "JMSReplyTo IS NULL", "JMSMessageID = 'ID:ferry:1:1:7'", "JMSDestination = 'queue://orders'",
		"JMSRedelivered", "JMSXDeliveryCount = 3", "JMSXGroupID = 'g'", "JMSXGroupSeq = 0", "JMSXUserID = 'ann'",
		`"content-type" LIKE 'text/%'`,
	},
	no: {
		"FALSE", "off", "qty = '5'", "nine = 9", "nine > 1", "rush = TRUE", "on = 1", "on > off", "raw = '9'", "raw = raw",
		"nan = nan", "nan < 1", "nan >= 1", "qty % 0 = 0", "price = 1.1", "absent = 1 AND off", "qty BETWEEN absent AND 4",
		"city BETWEEN 1 AND 2", "city NOT BETWEEN 1 AND 2", "qty LIKE '5'", "empty LIKE '_'", "world LIKE 'a___b'",
		"city LIKE 'O'", "city LIKE '%on%on'", "sku LIKE 'x.10%'", "city IN ('o''fallon')",
	},
	unknown: {
		"absent", "qty", "rush", "absent = 1", "absent <> 1", "1 = absent", "absent = absent", "absent + 1 > 0", "nine + 1 = 10",
		"absent LIKE '%'", "absent NOT LIKE 'a'", "absent IN ('a')", "absent NOT IN ('a')", "qty IN ('5')",
		"absent BETWEEN 1 AND 2", "absent NOT BETWEEN 1 AND 2", "absent AND on", "absent OR off", "x-y = 'z'",
	},
}

var untypedCases = map[truth][]string{
	yes: {"nine = 9", "nine = '9'", "nine < 9.5", "ten > nine", "ten BETWEEN 10 AND 99", "nine + 1 = ten", "rush", "rush = TRUE", "city <> 1"},
	no:  {"nine = '9.0'", "city > 1", "city = FALSE", "empty = 0", "rush = 'true'", "nine = TRUE"},

	unknown: {"city", "city + 1 = 1", "absent > 1"},
}

func verdict(t *testing.T, text string, m *message.Message) truth {
	t.Helper()
	s, err := Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	got := s.root.evaluate(subject{m, 2}).truth()
	if s.Matches(m, 2) != (got == yes) {
		t.Errorf("%s: Matches disagrees with the truth %d", text, got)
	}
	return got
}

func checkCases(t *testing.T, prefix string, cases map[truth][]string, origin message.Protocol) {
	t.Helper()
	for want, texts := range cases {
		for _, text := range texts {
			if got := verdict(t, prefix+text, sample(origin)); got != want {
				t.Errorf("%s%s from %s: got %d, want %d", prefix, text, origin, got, want)
			}
		}
	}
}

func TestTypedProperties(t *testing.T) {
	checkCases(t, "", typedCases, message.OpenWire)
	checkCases(t, "no_convert_string_expressions:", typedCases, message.AMQP)
}

func TestStringsAreCoercedWhereTheSenderHadNoTypes(t *testing.T) {
	checkCases(t, "", untypedCases, message.STOMP)
	checkCases(t, "", untypedCases, message.MQTT)
	checkCases(t, "convert_string_expressions:", untypedCases, message.OpenWire)
}

func TestPrefixes(t *testing.T) {
	checkCases(t, "", map[truth][]string{yes: {
		"hyphenated_props:x-y = 'z' AND qty - 1 = 4",
		"convert_string_expressions:qty = '5' AND qty > '4' AND on = 'true'",
		"hyphenated_props:convert_string_expressions:x-y = 'z' AND nine = 9",
		"convert_string_expressions: hyphenated_props: x-y = 'z' AND nine = 9",
	}}, message.OpenWire)
}

func TestBlankMatchesEverything(t *testing.T) {
	for _, text := range []string{"", " \t\n", "convert_string_expressions:"} {
		s, err := Parse(text)
		if s != nil || err != nil || !s.Matches(sample(message.STOMP), 0) || s.String() != "" {
			t.Errorf("%q gave %v, %v", text, s, err)
		}
	}
}

var errorCases = map[string]string{
	"region = = 'eu'":         `position 10: expected a name or a value but found "="`,
	"a = 'eu":                 "position 5: this quote is never closed",
	"世界 = ":                   "position 6: expected a name or a value but found the end",
	"a != 1":                  `position 3: unexpected character "!"`,
	"(a = 1":                  "position 7: expected )",
	"a = 1)":                  "position 6: expected an operator",
	"a b":                     "position 3: expected an operator",
	"1 + 1":                   "position 1: expected a condition but found a number",
	"a AND 'b'":               "position 7: expected a condition but found a string",
	"a > 'b'":                 "position 5: expected a number but found a string",
	"TRUE + 1 = 2":            "position 1: expected a number",
	"a = NULL":                "position 5: NULL can only",
	"a IS 1":                  "position 6: expected NULL",
	"a NOT = 1":               "position 7: expected BETWEEN, IN or LIKE",
	"a IN ()":                 "position 7: expected a string",
	"a IN (1)":                "position 7: expected a string",
	"a LIKE b":                "position 8: expected a string",
	"a LIKE 'b' ESCAPE 'cd'":  "position 19: ESCAPE takes",
	"a BETWEEN 1 OR 2":        "position 13: expected AND",
	"a = 9223372036854775808": "position 5: the number",
	"a = 1e999":               "out of range",
	"a = 09":                  `position 5: "09" is not a number`,
	"a = 0x":                  "is not a number",
	"a = 1.5L":                "is not a number",
	"and = 1":                 "position 1: expected a name",
	"/* a":                    "position 1: this comment",
	"XPATH '//a'":             "cannot read the body",
	"REGEX('a', b)":           "position 1: functions",
}

func TestErrorsNameThePosition(t *testing.T) {
	for text, want := range errorCases {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	for _, text := range []string{
		strings.Repeat(" ", maxLength) + "a",
		strings.Repeat("(", 20_000),
		strings.Repeat("NOT ", 10_000) + "a",
		strings.Repeat("-", 20_000) + "a = 1",
		strings.Repeat("a+", 20_000) + "a = 1",
		strings.Repeat("a=", 20_000) + "a",
		"a LIKE '%" + strings.Repeat("_", maxSearchedRun+1) + "%'",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%.20s...: got %v, want a limit", text, err)
		}
	}
	checkCases(t, "", map[truth][]string{yes: {
		strings.Repeat("(qty = 1) OR ", 4000) + "on",
		strings.Repeat("(", maxDepth) + "on" + strings.Repeat(")", maxDepth),
	}}, message.OpenWire)
}

// A matcher that backtracks would not finish this.
func TestLikeDoesNotBacktrack(t *testing.T) {
	m := &message.Message{Type: strings.Repeat("a", 100_000)}
	if verdict(t, "JMSType LIKE '"+strings.Repeat("%a_", 5000)+"%b%'", m) != no {
		t.Error("matched without a b")
	}
}

func TestMatchingDoesNotAllocate(t *testing.T) {
	s, err := Parse("ten > 9.5 AND NOT city > 1 AND city LIKE '%F_l%' AND city NOT IN ('a') AND rush AND qty % 2 = 1 AND JMSType = 'order'")
	if err != nil {
		t.Fatal(err)
	}
	m := sample(message.STOMP)
	if n := testing.AllocsPerRun(100, func() { s.Matches(m, 0) }); n != 0 || !s.Matches(m, 0) {
		t.Errorf("%v allocations, matches: %v", n, s.Matches(m, 0))
	}
}

func FuzzParse(f *testing.F) {
	for _, texts := range typedCases {
		f.Add(strings.Join(texts[:10], " OR "))
		f.Add(strings.Join(texts[10:], " AND "))
	}
	for text := range errorCases {
		f.Add(text)
	}
	typed, untyped := sample(message.OpenWire), sample(message.STOMP)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse(text)
		if err != nil || s == nil {
			return
		}
		if s.String() != text {
			t.Errorf("String is %q", s)
		}
		if negated, err := Parse("NOT (" + text + ")"); err == nil {
			for _, m := range []*message.Message{typed, untyped} {
				if s.Matches(m, 0) && negated.Matches(m, 0) {
					t.Error("both it and its negation match")
				}
			}
		}
	})
}

func FuzzLike(f *testing.F) {
	f.Add("%a_b%c_", "xxa世bycd")
	f.Add("_%_%%", "ab")
	f.Add("a%_a", "aa")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		if !utf8.ValidString(pattern) || !utf8.ValidString(text) || len(pattern) > maxSearchedRun {
			return
		}
		runs, err := compileLike(pattern, "")
		if err != nil {
			t.Fatal(err)
		}
		wildcards := strings.NewReplacer("%", ".*", "_", ".")
		want := regexp.MustCompile("(?s)^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$").MatchString(text)
		if got := (&like{runs: runs}).matches(text); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func BenchmarkMatches(b *testing.B) {
	s, err := Parse("city = 'Oslo' OR qty BETWEEN 1 AND 9 AND sku LIKE 'x%'")
	if err != nil {
		b.Fatal(err)
	}
	m := sample(message.OpenWire)
	for b.Loop() {
		s.Matches(m, 0)
	}
}
