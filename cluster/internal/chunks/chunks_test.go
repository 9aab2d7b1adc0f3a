package chunks

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func framed(t *testing.T, data []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	w := NewWriter(&out)
	if _, err := w.Write(data); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestRoundTripLeavesWhatFollows(t *testing.T) {
	for _, size := range []int{0, 1, maxSize - 1, maxSize, maxSize + 1, 3 * maxSize} {
		data := noise(size)
		in := bytes.NewReader(append(framed(t, data), "rest"...))
		if got, err := io.ReadAll(NewReader(in)); err != nil || !bytes.Equal(got, data) || in.Len() != len("rest") {
			t.Errorf("%d bytes: read %d, left %d, %v", size, len(got), in.Len(), err)
		}
	}
}

func TestNoDamagedByteIsReturned(t *testing.T) {
	short, long := noise(100), noise(3*maxSize)
	check := func(data, stream []byte) {
		t.Helper()
		if got, err := io.ReadAll(NewReader(bytes.NewReader(stream))); !errors.Is(err, ErrDamaged) || !bytes.HasPrefix(data, got) {
			t.Fatalf("read %d bytes, %v", len(got), err)
		}
	}
	stream := framed(t, short)
	for i := range stream {
		flipped := slices.Clone(stream)
		flipped[i] ^= 0x10
		check(short, flipped)
		check(short, stream[:i])
	}
	check(short, make([]byte, len(stream)))
	const chunk = headerSize + maxSize
	stream = framed(t, long)
	check(long, slices.Concat(stream[:chunk], stream[2*chunk:]))
}

func TestHeaderNamesFormatAndVersion(t *testing.T) {
	var out bytes.Buffer
	w := NewWriter(&out)
	if err := errors.Join(w.WriteHeader(Format{"backup", 2}, 7), w.Close()); err != nil {
		t.Fatal(err)
	}
	read := func(want Format) (header int, err error) {
		err = NewReader(bytes.NewReader(out.Bytes())).ReadHeader(want, &header)
		return header, err
	}
	if header, err := read(Format{"backup", 3}); header != 7 || err != nil {
		t.Errorf("an older version: %d, %v", header, err)
	}
	if _, err := read(Format{"backup", 1}); err == nil || errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "newer ferry") {
		t.Errorf("a newer version: %v", err)
	}
	if _, err := read(Format{"snapshot", 2}); !errors.Is(err, ErrDamaged) {
		t.Errorf("another format: %v", err)
	}
}
