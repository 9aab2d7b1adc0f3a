package access

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// attributeTypes maps the names that OpenSSL and Java print in a subject to their object ids.
var attributeTypes = map[string]string{
	"CN": "2.5.4.3", "SERIALNUMBER": "2.5.4.5", "C": "2.5.4.6", "L": "2.5.4.7", "ST": "2.5.4.8",
	"STREET": "2.5.4.9", "O": "2.5.4.10", "OU": "2.5.4.11", "POSTALCODE": "2.5.4.17",
	"UID": "0.9.2342.19200300.100.1.1", "DC": "0.9.2342.19200300.100.1.25",
	"EMAILADDRESS": "1.2.840.113549.1.9.1",
}

// CertificateIdentity returns the form in which an Account's Certificate is compared, or says
// what is wrong with it. The order of a subject's attributes does not count, since tools differ in it.
func CertificateIdentity(text string) (string, error) {
	switch kind, name, _ := strings.Cut(text, ":"); strings.ToLower(kind) {
	case "dns":
		return "dns:" + strings.ToLower(strings.TrimSpace(name)), nil
	case "uri", "email":
		return strings.ToLower(kind) + ":" + strings.TrimSpace(name), nil
	}
	var attributes []string
	for _, part := range splitSubject(text) {
		key, value, found := strings.Cut(part, "=")
		id := attributeTypes[strings.ToUpper(strings.TrimSpace(key))]
		if !found || id == "" {
			return "", fmt.Errorf(`%q is neither a subject such as "CN=billing,O=Example" nor a name after "DNS:", "URI:" or "email:"`, text)
		}
		attributes = append(attributes, attribute(id, strings.TrimSpace(value)))
	}
	return subject(attributes), nil
}

// splitSubject cuts text at each comma that is neither escaped nor between quotes.
func splitSubject(text string) []string {
	var parts []string
	var part strings.Builder
	escaped, quoted := false, false
	for _, r := range text {
		switch {
		case escaped:
			escaped = false
			part.WriteRune(r)
		case r == '\\':
			escaped = true
		case r == '"':
			quoted = !quoted
		case r == ',' && !quoted:
			parts = append(parts, part.String())
			part.Reset()
		default:
			part.WriteRune(r)
		}
	}
	return append(parts, part.String())
}

// attribute quotes the value, so that no value can pass for two attributes.
func attribute(id, value string) string { return id + "=" + strconv.Quote(value) }

func subject(attributes []string) string {
	slices.Sort(attributes)
	return "subject:" + strings.Join(attributes, ",")
}

// identitiesOf lists all that a certificate can be known by, its subject first.
func identitiesOf(leaf *x509.Certificate) []string {
	var attributes []string
	for _, name := range leaf.Subject.Names {
		attributes = append(attributes, attribute(name.Type.String(), fmt.Sprint(name.Value)))
	}
	identities := []string{subject(attributes)}
	for _, uri := range leaf.URIs {
		identities = append(identities, "uri:"+uri.String())
	}
	for _, name := range leaf.DNSNames {
		identities = append(identities, "dns:"+strings.ToLower(name))
	}
	for _, address := range leaf.EmailAddresses {
		identities = append(identities, "email:"+address)
	}
	return identities
}
