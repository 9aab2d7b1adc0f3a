package selector_test

import (
	"math"
	"slices"
	"testing"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
)

func TestEqualityFindsEveryMatchAndLittleElse(t *testing.T) {
	values := []message.Value{
		{}, message.String("x"), message.String("y"), message.String(""), message.String("7"), message.String("07.0"),
		message.Long(7), message.Double(7), message.Long(0), message.Double(math.Copysign(0, -1)), message.Long(-7), message.Bool(true),
	}
	var messages []*message.Message
	for _, origin := range []message.Protocol{message.STOMP, message.OpenWire} {
		for _, a := range values {
			for _, b := range values {
				m := &message.Message{Origin: origin, CorrelationID: b.String()}
				m.Properties.Set("a", a)
				m.Properties.Set("b", b)
				messages = append(messages, m)
			}
		}
	}
	for text, indexed := range map[string]bool{
		"JMSCorrelationID = 'x'": true, "'x' = a": true, "a = ''": true, "a = '7'": true, "a = 7": true, "a = 7.0": true, "a = 0": true,
		"a = -7": true, "convert_string_expressions:a = 7": true, "a IN ('x', '7')": true, "a = 'x' OR a = 'y'": true,
		"a = 'x' AND b > 1": true, "b = 7 AND (a IN ('x', 'y'))": true, "a = 'x' AND a = 'x'": true,
		"(a = 'x' AND b = 'y') OR (b = 'x' AND a = 'y')": true,

		"a = 'x' OR b = 'y'": false, "a = 'x' OR a = 7": false, "a <> 'x'": false, "NOT a = 'x'": false, "a NOT IN ('x')": false,
		"a = b": false, "a >= 7": false, "a = TRUE": false, "a + 0 = 7": false, "JMSXDeliveryCount = 1": false, "": false,
	} {
		s, err := selector.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		fields, keys := s.Equality()
		if len(keys) > 0 != indexed {
			t.Errorf("%s has %d keys", text, len(keys))
		}
		if !indexed {
			continue
		}
		matches, candidates := 0, 0
		for _, m := range messages {
			key, ok := fields.KeyOf(m)
			if ok = ok && slices.Contains(keys, key); ok {
				candidates++
			}
			if s.Matches(m, 0) {
				if matches++; !ok {
					t.Errorf("%s matches %+v, which its keys miss", text, m.Properties)
				}
			}
		}
		if matches == 0 || candidates > len(messages)/3 {
			t.Errorf("%s has %d candidates for %d matches", text, candidates, matches)
		}
	}
}
