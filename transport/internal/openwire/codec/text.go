package codec

import (
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"
)

// textEncoding is a way to write text. Java's modified UTF-8 differs from the standard in two
// things: NUL takes two bytes, and a character beyond 16 bits is two surrogates of three bytes each.
type textEncoding bool

const (
	modifiedUTF8 textEncoding = false
	standardUTF8 textEncoding = true
)

func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// isASCII reports whether s has only the bytes 1 to 127.
func isASCII(s string) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	b := unsafe.Slice(unsafe.StringData(s), len(s))
	for ; len(b) >= 8; b = b[8:] {
		if word := binary.LittleEndian.Uint64(b); (word|(word-ones))&highs != 0 {
			return false
		}
	}
	for _, c := range b {
		if c == 0 || c >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// isPlain reports whether s means the same in both encodings.
func isPlain(s string) bool {
	if isASCII(s) {
		return true
	}
	for i := range len(s) {
		if s[i] == 0 || s[i] >= 0xF0 {
			return false
		}
	}
	return utf8.ValidString(s)
}

// surrogateAt returns the surrogate that s starts with, or zero.
func surrogateAt(s string) rune {
	if len(s) < 3 || s[0] != 0xED || s[1]&0xE0 != 0xA0 || s[2]&0xC0 != 0x80 {
		return 0
	}
	return 0xD000 | rune(s[1]&0x3F)<<6 | rune(s[2]&0x3F)
}

func appendSurrogate(dst []byte, r rune) []byte {
	return append(dst, 0xED, 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
}

// decodeText reads either encoding, and points into b unless it has to transcode.
// Half a surrogate pair stays as it is, so that it reaches a Java consumer unchanged.
func decodeText(b []byte) string {
	s := view(b)
	if utf8.ValidString(s) {
		return s
	}
	text := make([]byte, 0, len(s))
	for len(s) > 0 {
		if high := surrogateAt(s); high != 0 {
			if r := utf16.DecodeRune(high, surrogateAt(s[3:])); r != utf8.RuneError {
				text, s = utf8.AppendRune(text, r), s[6:]
				continue
			}
		}
		if len(s) >= 2 && s[:2] == "\xC0\x80" {
			text, s = append(text, 0), s[2:]
			continue
		}
		text, s = append(text, s[0]), s[1:]
	}
	return view(text)
}

// appendText replaces bytes that are not text, on which Java would drop the connection.
func appendText(dst []byte, s string, encoding textEncoding) []byte {
	if isPlain(s) {
		return append(dst, s...)
	}
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case surrogateAt(s) != 0:
			dst, size = append(dst, s[:3]...), 3
		case r == 0 && encoding == modifiedUTF8:
			dst = append(dst, 0xC0, 0x80)
		case r > 0xFFFF && encoding == modifiedUTF8:
			high, low := utf16.EncodeRune(r)
			dst = appendSurrogate(appendSurrogate(dst, high), low)
		default:
			dst = utf8.AppendRune(dst, r)
		}
		s = s[size:]
	}
	return dst
}
