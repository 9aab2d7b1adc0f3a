package activemq

import (
	"bytes"
	"crypto/cipher"
	"crypto/des"
	"crypto/md5"
	"encoding/base64"
	"strings"
	"unicode/utf8"
)

// encryptionPassword is the variable from which ActiveMQ takes the password of ENC(...) values.
const encryptionPassword = "ACTIVEMQ_ENCRYPTION_PASSWORD"

// decrypt opens a value from "activemq encrypt", which is PBEWithMD5AndDES of PKCS #5 with the
// salt in front. It returns anything else, and whatever the password does not open, as it is.
func decrypt(value, password string) string {
	const iterations = 1000
	encoded, encrypted := strings.CutPrefix(strings.TrimSpace(value), "ENC(")
	data, err := base64.StdEncoding.DecodeString(strings.TrimSuffix(encoded, ")"))
	if !encrypted || password == "" || err != nil || len(data) < 2*des.BlockSize || len(data)%des.BlockSize != 0 {
		return value
	}
	salt, text := data[:des.BlockSize], data[des.BlockSize:]
	key := md5.Sum(append([]byte(password), salt...))
	for range iterations - 1 {
		key = md5.Sum(key[:])
	}
	block, _ := des.NewCipher(key[:des.BlockSize])
	cipher.NewCBCDecrypter(block, key[des.BlockSize:]).CryptBlocks(text, text)
	padding := text[len(text)-1]
	text, padded := bytes.CutSuffix(text, bytes.Repeat([]byte{padding}, int(padding)))
	if !padded || padding == 0 || padding > des.BlockSize || !utf8.Valid(text) {
		return value
	}
	return string(text)
}
