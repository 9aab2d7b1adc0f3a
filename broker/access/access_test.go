package access

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/ferrymq/ferry/fsm/message"
)

func quickHash(password string) string {
	hash, _ := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	return string(hash)
}

func destinations(texts ...string) (all []message.Destination) {
	for _, text := range texts {
		all = append(all, message.ParseDestination(text))
	}
	return all
}

func control(t testing.TB, accounts ...Account) *Control {
	t.Helper()
	c, err := New(Config{Accounts: accounts})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func login(t testing.TB, c *Control, credentials Credentials) *User {
	t.Helper()
	user, err := c.Login(t.Context(), credentials)
	if err != nil {
		t.Fatalf("login of %q: %v", credentials.User, err)
	}
	return user
}

func reload(t *testing.T, c *Control, config Config) {
	t.Helper()
	if err := c.Reload(config); err != nil {
		t.Fatal(err)
	}
}

func mustDeny(t *testing.T, c *Control, credentials Credentials) {
	t.Helper()
	if user, err := c.Login(t.Context(), credentials); !errors.Is(err, ErrDenied) || user != nil {
		t.Errorf("login of %q with %q: got %q, %v; want a denial", credentials.User, credentials.Password, user.Name(), err)
	}
}

func TestWithoutUsersAnybodyMayDoAnything(t *testing.T) {
	for _, c := range []*Control{nil, control(t)} {
		user := login(t, c, Credentials{User: "any", Password: "thing"})
		if !c.Open() || !user.Valid() || !user.MayOperate() || !user.May(Write, message.ParseDestination("topic://a")) {
			t.Errorf("a user of %v lacks a right", c)
		}
	}
}

func TestOnlyTheRightPasswordLogsIn(t *testing.T) {
	t.Parallel()
	longest := strings.Repeat("p", maxPasswordLength)
	c := control(t, Account{Name: "ann", PasswordHash: quickHash(longest)}, Account{Name: "cert", Certificate: "CN=cert"})
	mustDeny(t, c, Credentials{User: "ann", Password: longest + "x"})
	if name := login(t, c, Credentials{User: "ann", Password: longest}).Name(); name != "ann" {
		t.Errorf("logged in as %q", name)
	}
	for _, wrong := range []Credentials{{}, {User: "ann"}, {User: "annp", Password: longest[1:]}, {User: "cert"}, {User: Anonymous}} {
		mustDeny(t, c, wrong)
	}
}

func TestRightsCoverAllThatADestinationCanReach(t *testing.T) {
	c := control(t, Account{Name: "ann", PasswordHash: quickHash("pw"),
		Read: destinations("orders.*", "topic://prices.>"), Write: destinations("audit"), Admin: destinations("queue://>")})
	user := login(t, c, Credentials{User: "ann", Password: "pw"})
	for text, want := range map[string]bool{
		"orders.eu": true, "orders.*": true, "orders.eu,topic://prices.a.b": true, "topic://prices.*.x": true, "temp-queue://t": true,
		"orders": false, "orders.eu.x": false, "orders.>": false, "*.eu": false, ">": false, "topic://orders.eu": false,
		"orders.eu,secret": false, "topic://prices.a,queue://secret": false, "temp-queue://t,secret": true, "orders.eu,temp-queue://t,secret": false, "audit": false,
	} {
		if got := user.May(Read, message.ParseDestination(text)); got != want {
			t.Errorf("may read %s: got %v, want %v", text, got, want)
		}
	}
	if user.MayOperate() {
		t.Error("the admin right to queues alone runs the cluster")
	}
	d := message.ParseDestination("audit")
	if allocations := testing.AllocsPerRun(100, func() { user.May(Write, d) }); allocations != 0 {
		t.Errorf("May allocates %v times", allocations)
	}
}

func TestReloadReachesUsersWhoAreLoggedIn(t *testing.T) {
	t.Parallel()
	c := control(t)
	anybody := login(t, c, Credentials{})
	ann := Account{Name: "ann", PasswordHash: quickHash("old"), Read: destinations("a")}
	bob := Account{Name: "bob", PasswordHash: quickHash("bob")}
	reload(t, c, Config{Accounts: []Account{ann, bob}})
	if anybody.Valid() || c.Open() {
		t.Error("a client from before there were users is still valid")
	}
	annUser, bobUser := login(t, c, Credentials{User: "ann", Password: "old"}), login(t, c, Credentials{User: "bob", Password: "bob"})

	generation := c.Generation()
	if c.Reload(Config{Accounts: []Account{{Name: "ann"}, {Name: "eve", PasswordHash: "plain"}}}) == nil {
		t.Error("a password was taken for a hash")
	}
	if c.Generation() != generation || !bobUser.Valid() || !annUser.May(Read, ann.Read[0]) {
		t.Error("a failed reload changed something")
	}

	ann.PasswordHash, ann.Read = quickHash("new"), destinations("b")
	reload(t, c, Config{Accounts: []Account{ann}})
	if c.Generation() <= generation || annUser.May(Read, message.ParseDestination("a")) || !annUser.May(Read, ann.Read[0]) {
		t.Error("the new rights are not in force")
	}
	mustDeny(t, c, Credentials{User: "ann", Password: "old"})
	login(t, c, Credentials{User: "ann", Password: "new"})

	reload(t, c, Config{Accounts: []Account{ann, bob}})
	if bobUser.Valid() || bobUser.May(Read, message.ParseDestination("temp-queue://t")) {
		t.Error("a removed user came back to life")
	}
}

func TestAnonymousClientsGetOnlyTheirAccount(t *testing.T) {
	t.Parallel()
	config := Config{AllowAnonymous: true, Accounts: []Account{{Name: Anonymous, Read: destinations("public")}, {Name: "ann", PasswordHash: quickHash("pw")}}}
	c := control(t)
	reload(t, c, config)
	user := login(t, c, Credentials{})
	if !user.May(Read, message.ParseDestination("public")) || user.May(Write, message.ParseDestination("public")) {
		t.Error("the anonymous user's rights are wrong")
	}
	mustDeny(t, c, Credentials{User: "ann", Password: "wrong"})
	config.AllowAnonymous = false
	reload(t, c, config)
	mustDeny(t, c, Credentials{})
	if user.Valid() {
		t.Error("an anonymous client outlived its permission")
	}
}

func subjectOf(commonName, organisation string) []*x509.Certificate {
	names := []pkix.AttributeTypeAndValue{{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: commonName}}
	if organisation != "" {
		names = append(names, pkix.AttributeTypeAndValue{Type: asn1.ObjectIdentifier{2, 5, 4, 10}, Value: organisation})
	}
	return []*x509.Certificate{{Subject: pkix.Name{Names: names}}}
}

func TestCertificatesNameUsers(t *testing.T) {
	t.Parallel()
	c := control(t,
		Account{Name: "billing", Certificate: `o = Example\, Inc., CN = billing`},
		Account{Name: "web", Certificate: "DNS:Web.example.com"},
		Account{Name: "job", Certificate: "URI:spiffe://example/job"},
		Account{Name: "ann", PasswordHash: quickHash("pw")})
	billing := subjectOf("billing", "Example, Inc.")
	for want, credentials := range map[string]Credentials{
		"billing": {Certificates: billing, User: "guest", Password: "guest"},
		"ann":     {Certificates: billing, User: "ann", Password: "pw"},
		"web":     {Certificates: []*x509.Certificate{{DNSNames: []string{"web.example.COM"}}}, User: "job"},
		"job":     {Certificates: []*x509.Certificate{{URIs: []*url.URL{{Scheme: "spiffe", Host: "example", Path: "/job"}}}}},
	} {
		if got := login(t, c, credentials).Name(); got != want {
			t.Errorf("logged in as %q, want %q", got, want)
		}
	}
	mustDeny(t, c, Credentials{Certificates: billing, User: "ann"})
	mustDeny(t, c, Credentials{Certificates: subjectOf("billing", "")})
	mustDeny(t, c, Credentials{Certificates: subjectOf(`billing,O=Example\, Inc.`, "")})
	mustDeny(t, c, Credentials{Certificates: append(subjectOf("leaf", ""), billing...)})
}

func BenchmarkRepeatedLogin(b *testing.B) {
	hash, _ := HashPassword("pw")
	c := control(b, Account{Name: "ann", PasswordHash: hash})
	credentials := Credentials{User: "ann", Password: "pw", RemoteAddress: "192.0.2.1:1"}
	login(b, c, credentials)
	for b.Loop() {
		login(b, c, credentials)
	}
}
