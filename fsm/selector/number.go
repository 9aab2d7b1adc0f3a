package selector

import (
	"strconv"
	"strings"
)

func isDigit(text string, i int) bool { return i < len(text) && '0' <= text[i] && text[i] <= '9' }

func isOneOf(text string, i int, set string) bool {
	return i < len(text) && strings.IndexByte(set, text[i]) >= 0
}

func skipAll(text string, i int, set string) int {
	for isOneOf(text, i, set) {
		i++
	}
	return i
}

func skipOne(text string, i int, set string) int {
	if isOneOf(text, i, set) {
		i++
	}
	return i
}

// decimalLength measures the digits, fraction and exponent that text starts with.
func decimalLength(text, digits string) int {
	i := skipAll(text, 0, digits)
	if isOneOf(text, i, ".") {
		i = skipAll(text, i+1, digits)
	}
	if exponent := skipOne(text, i+1, "+-"); isOneOf(text, i, "eE") && isDigit(text, exponent) {
		i = skipAll(text, exponent, digits)
	}
	return i
}

func hasBasePrefix(text string) bool { return isOneOf(text, 0, "0") && isOneOf(text, 1, "xXbB") }

// numberLength measures the Java literal that text starts with.
func numberLength(text string) int {
	if hasBasePrefix(text) {
		return skipOne(text, skipAll(text, 2, "0123456789abcdefABCDEF_"), "lL")
	}
	return skipOne(text, decimalLength(text, "0123456789_"), "lLfFdD")
}

// parseLiteral reads a Java literal. The sign comes with it because the lowest long has no positive twin.
func parseLiteral(sign, text string) (value, error) {
	if hasBasePrefix(text) || !strings.ContainsAny(text, ".eEfFdD") {
		text = strings.TrimRight(text, "lL")
		if text[0] == '0' && sign == "" { // other bases spell out the sign bit
			bits, err := strconv.ParseUint(text, 0, 64)
			return integer(int64(bits)), err
		}
		n, err := strconv.ParseInt(sign+text, 0, 64)
		return integer(n), err
	}
	size := 64
	if isOneOf(text, len(text)-1, "fF") {
		size = 32
	}
	f, err := strconv.ParseFloat(sign+strings.TrimRight(text, "fFdD"), size)
	return float(f), err
}

// readNumber reads a plain decimal number from a header. It looks before it parses, as strconv's errors allocate.
func readNumber(text string) (value, bool) {
	unsigned := text[skipOne(text, 0, "+-"):]
	if !isDigit(unsigned, skipOne(unsigned, 0, ".")) || decimalLength(unsigned, "0123456789") < len(unsigned) {
		return value{}, false
	}
	if !strings.ContainsAny(unsigned, ".eE") {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return integer(n), true
		}
	}
	f, err := strconv.ParseFloat(text, 64)
	return float(f), err == nil
}
