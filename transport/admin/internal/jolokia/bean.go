package jolokia

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Bean is one managed thing. Kind.Bean makes one.
type Bean struct {
	Name Name
	managed
}

type managed interface {
	class() string
	attributeNames() []string
	attribute(name string) (value any, ok bool)
	invoke(operation string, arguments Arguments) (any, error)
	describe() map[string]any
}

// Kind is a class of beans, each of which stands for a T.
type Kind[T any] struct {
	Class      string
	Attributes map[string]func(T) any
	// Operations are keyed by their signature, as in "removeMessage(java.lang.String) boolean".
	Operations map[string]func(T, Arguments) (any, error)
}

// Bean returns the bean of that name for subject.
func (k *Kind[T]) Bean(name Name, subject T) Bean { return Bean{name, instance[T]{k, subject}} }

type instance[T any] struct {
	*Kind[T]
	subject T
}

func (b instance[T]) class() string { return b.Class }

func (b instance[T]) attributeNames() []string { return slices.Collect(maps.Keys(b.Attributes)) }

func (b instance[T]) attribute(name string) (any, bool) {
	read, ok := b.Attributes[name]
	if !ok {
		return nil, false
	}
	return read(b.subject), true
}

func parseSignature(signature string) (name string, parameters []string, result string) {
	name, rest, _ := strings.Cut(signature, "(")
	list, result, _ := strings.Cut(rest, ")")
	return strings.TrimSpace(name), strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' }), strings.TrimSpace(result)
}

// invoke tells overloaded operations apart by their number of arguments, so a caller may leave the signature out.
func (b instance[T]) invoke(operation string, arguments Arguments) (any, error) {
	wanted, _, _ := parseSignature(operation)
	for signature, run := range b.Operations {
		if name, parameters, _ := parseSignature(signature); name == wanted && len(parameters) == len(arguments) {
			return run(b.subject, arguments)
		}
	}
	return nil, Invalid("there is no operation %.100q with %d arguments; this bean has: %s",
		wanted, len(arguments), strings.Join(slices.Sorted(maps.Keys(b.Operations)), "; "))
}

func (b instance[T]) describe() map[string]any {
	attributes, overloads := map[string]any{}, map[string][]any{}
	for name, read := range b.Attributes {
		attributes[name] = map[string]any{"type": javaType(read(b.subject)), "rw": false, "desc": name}
	}
	for _, signature := range slices.Sorted(maps.Keys(b.Operations)) {
		name, parameters, result := parseSignature(signature)
		described := make([]any, len(parameters))
		for i, kind := range parameters {
			described[i] = map[string]string{"name": fmt.Sprint("p", i+1), "type": kind, "desc": ""}
		}
		overloads[name] = append(overloads[name], map[string]any{"args": described, "ret": result, "desc": name})
	}
	operations := map[string]any{}
	for name, all := range overloads {
		if operations[name] = all; len(all) == 1 {
			operations[name] = all[0]
		}
	}
	return map[string]any{"class": b.Class, "desc": b.Class, "attr": attributes, "op": operations}
}

func javaType(value any) string {
	switch value.(type) {
	case bool:
		return "boolean"
	case int:
		return "int"
	case int64, uint64:
		return "long"
	case float64:
		return "double"
	case []Name:
		return "[Ljavax.management.ObjectName;"
	case map[string]string:
		return "java.util.Map"
	default:
		return "java.lang.String"
	}
}

// Arguments are those of an operation: text from a URL, or any JSON value.
type Arguments []any

// Text returns an argument as text, and null as none.
func (a Arguments) Text(i int) string {
	if a[i] == nil {
		return ""
	}
	return fmt.Sprint(a[i])
}

// Number returns an argument that must be a whole number.
func (a Arguments) Number(i int) (int64, error) {
	n, err := strconv.ParseInt(a.Text(i), 10, 64)
	if err != nil {
		return 0, Invalid("argument %d is %.50q, and must be a whole number", i+1, a.Text(i))
	}
	return n, nil
}
