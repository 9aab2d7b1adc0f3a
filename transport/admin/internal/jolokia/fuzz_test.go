package jolokia

import (
	"encoding/json"
	"reflect"
	"testing"
)

func oneQueue() *Agent {
	kind := &Kind[int]{
		Class:      "Queue",
		Attributes: map[string]func(int) any{"Size": func(n int) any { return n }, "Tags": func(int) any { return []string{"a"} }},
		Operations: map[string]func(int, Arguments) (any, error){"skip(long) long": func(_ int, a Arguments) (any, error) { return a.Number(0) }},
	}
	bean := kind.Bean(Name{Domain: "mq", Properties: map[string]string{"type": "Queue", "name": "a/b"}}, 3)
	return &Agent{Beans: func(Name) []Bean { return []Bean{bean} }, Changed: func(Name, string, error) {}, StatusOf: func(error) int { return 500 }}
}

// FuzzRequest takes any text as a name, as the path of a GET and as the body of a POST.
func FuzzRequest(f *testing.F) {
	for _, seed := range []string{
		`mq:type=Queue,name="a\"*",*`, "/read/mq:type=Queue,name=a!/b/Tags/0", "/exec/mq:name=a!/b,type=Queue/skip(long)/1", "/list/mq/type=Q?e*,*/attr",
		`[{"type":"read","mbean":"m*:*","attribute":["Size",null],"config":{"ignoreErrors":true}},{"type":"list","config":{"maxDepth":2}}]`,
	} {
		f.Add(seed)
	}
	agent := oneQueue()
	f.Fuzz(func(t *testing.T, text string) {
		if name, err := parseName(text); err == nil {
			if again, err := parseName(name.String()); err != nil || !reflect.DeepEqual(name, again) {
				t.Errorf("%+v is written as %q, which reads as %+v: %v", name, name, again, err)
			}
			if !name.matches(name) {
				t.Errorf("%q does not match itself", name)
			}
		}
		calls := []*Call{FromURL(text, nil)}
		if call, err := FromBody([]byte(text), nil); err == nil {
			calls = append(calls, call)
		}
		for _, call := range calls {
			if _, err := json.Marshal(agent.Answer(call)); err != nil {
				t.Errorf("the answer cannot be sent: %v", err)
			}
		}
	})
}
