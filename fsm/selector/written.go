package selector

import "strings"

// Coercing starts a selector in which text compares with numbers and booleans. The broker puts it before every STOMP client's.
const Coercing = "convert_string_expressions:"

// AsWritten returns a selector as its client wrote it, without Coercing. That is how two are compared, and shown to people.
func AsWritten(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, Coercing)) }
