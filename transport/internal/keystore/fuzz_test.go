package keystore

import (
	"bytes"
	"crypto/x509"
	"errors"
	"runtime"
	"testing"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/ferrymq/ferry/test/testcert"
)

const password = "password"

func FuzzStore(f *testing.F) {
	own := testcert.NewAuthority(f).Issue("broker")
	key, keyErr := x509.MarshalPKCS8PrivateKey(own.PrivateKey)
	store, asJKS := jks.New(), new(bytes.Buffer)
	entry := jks.PrivateKeyEntry{PrivateKey: key, CertificateChain: []jks.Certificate{{Type: "X509", Content: own.Leaf.Raw}}}
	asPKCS12, encodeErr := pkcs12.Modern2023.WithIterations(1).Encode(own.PrivateKey, own.Leaf, nil, password)
	if err := errors.Join(keyErr, encodeErr, store.SetPrivateKeyEntry("broker", entry, []byte(password)), store.Store(asJKS, []byte(password))); err != nil {
		f.Fatal(err)
	}
	f.Add(asJKS.Bytes())
	f.Add(asPKCS12)
	f.Add([]byte("\xfe\xed\xfe\xed\x00\x00\x00\x02\x00\x00\x00\x01\x00\x00\x00\x01\x00\x01a01234567\x7f\xff\xff\xff")) // a key of 2 GiB
	f.Fuzz(func(t *testing.T, data []byte) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		s := Store{Data: data, Password: password}
		pair, err := s.KeyPair("", "")
		trusted, trustErr := s.Trusted()
		if err == nil && (pair.PrivateKey == nil || trustErr != nil || len(trusted) == 0) {
			t.Errorf("a store with a key trusts %d certificates: %v", len(trusted), trustErr)
		}
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 256<<20 {
			t.Errorf("%d bytes took %d MiB", len(data), (after.TotalAlloc-before.TotalAlloc)>>20)
		}
	})
}
