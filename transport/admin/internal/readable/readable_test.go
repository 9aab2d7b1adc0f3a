package readable

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"
)

func TestLayingOutChangesOnlyWhiteSpace(t *testing.T) {
	for text, want := range map[string]string{
		` {"n":9007199254740993,"e":"\u00e9"}`: "{\n  \"n\": 9007199254740993,\n  \"e\": \"\\u00e9\"\n}",
		`<?xml version="1.0" encoding="ISO-8859-1"?><s:a xmlns:s='u'> <b>é &amp; y</b><c/></s:a>`: "<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>\n" +
			"<s:a xmlns:s='u'>\n  <b>é &amp; y</b>\n  <c/>\n</s:a>",
		"<a><b></a>": "", `{"cut":`: "", "plain": "",
		strings.Repeat("[", 5000) + strings.Repeat("]", 5000):      "",
		strings.Repeat("<a>", 5000) + strings.Repeat("</a>", 5000): "",
	} {
		if got := LayOut(text); got != want {
			t.Errorf("%.60s became %.200q, want %q", text, got, want)
		}
	}
}

func TestOnlyTheStartOfACompressedBodyIsInflated(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := w.Write(bytes.Repeat([]byte("ab"), 1<<20)); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	if body, compression := Inflate(packed.Bytes(), 3); string(body) != "aba" || compression != "gzip" {
		t.Errorf("got %.20q, %q", body, compression)
	}
}
