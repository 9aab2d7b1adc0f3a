package activemq

import (
	"cmp"
	"slices"
	"strings"
)

// listLeftovers reports every element and attribute under e that nothing took,
// and those that were taken with a placeholder in place of their value.
func (im *importer) listLeftovers(e *element) {
	for _, a := range e.attributes {
		switch {
		case !a.used && a.name != "id" && !strings.EqualFold(agreeing[a.name], cmp.Or(a.value, "?")):
			im.leftover(e, describe(e, a.name), a.name+"="+strings.ToLower(a.value), a.name)
		case a.used && !a.settled && (placeholder.MatchString(a.value) || expression.MatchString(a.value)):
			im.skipAttribute(e, a.name, unknownValue(a.value))
		}
	}
	for _, child := range e.children {
		switch {
		case child.used:
			im.listLeftovers(child)
		case len(child.children)+len(child.attributes) == 0 && slices.Contains(lists, child.name):
		default:
			im.leftover(child, describe(child, ""), specialName(e, child), child.name)
		}
	}
}

// specialName tells apart the elements of Spring's that mean different things in different places.
func specialName(parent, e *element) string {
	resource, class := strings.ToLower(e.peek("resource")), e.peek("class")
	switch {
	case e.name == "import" && strings.Contains(resource, "jetty"):
		return "jetty"
	case e.name == "import" && strings.Contains(resource, "camel"), strings.Contains(class, ".camel."):
		return "camelContext"
	case strings.Contains(class, "LogQuery"):
		return "jetty"
	case parent.name == "plugins" && e.name == "bean":
		return "javaPlugin"
	case e.name == "property" && slices.Contains(poolProperties, e.peek("name")):
		return "poolProperty"
	}
	return e.name
}

// leftover reports something with the reason for the first of its names that has one.
func (im *importer) leftover(e *element, what string, names ...string) {
	for _, name := range names {
		if why := cmp.Or(needless[name], different[name]); why != "" {
			im.report(finding{line: e.line, what: what, why: why, harmless: needless[name] != ""})
			return
		}
	}
	im.skip(e, what, "ferry has no such setting, and behaves as if it were left out")
}

// describe names an element or one of its attributes. It shows no value that could be a secret.
func describe(e *element, attribute string) string {
	text := "<" + e.name
	if i := slices.IndexFunc(e.attributes, isLabel); i >= 0 {
		label := e.attributes[i]
		if text += " " + label.name + `="` + label.value + `"`; label.name != "class" && e.peek("class") != "" {
			text += ` class="` + e.peek("class") + `"`
		}
	}
	if attribute != "" {
		return attribute + " of " + text + ">"
	}
	return text + ">"
}

func isLabel(a *attribute) bool {
	return slices.Contains([]string{"id", "name", "queue", "topic", "physicalName", "resource", "class", "username"}, a.name)
}
