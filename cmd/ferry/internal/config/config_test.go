package config

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/spf13/pflag"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	testHash   = "$2a$04$abcdefghijklmnopqrstuuabcdefghijklmnopqrstuvwxyzABCDE"
	testSecret = "a secret of enough length"
	testUser   = "[users.ann]\npassword_hash = \"" + testHash + "\"\nread = \">\"\n"
)

// load reads a file's text, and further words that are flags or NAME=value variables.
func load(t testing.TB, file string, words ...string) (*Config, error) {
	t.Helper()
	sources, flags := &Sources{}, pflag.NewFlagSet("", pflag.ContinueOnError)
	sources.AddFlags(flags)
	var args []string
	for _, word := range words {
		if strings.HasPrefix(word, "FERRY_") {
			sources.Environment = append(sources.Environment, word)
		} else {
			args = append(args, word)
		}
	}
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	if file != "" {
		sources.File = filepath.Join(t.TempDir(), "ferry.toml")
		if err := os.WriteFile(sources.File, []byte(file), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return sources.Load()
}

func mustLoad(t *testing.T, file string, words ...string) *Config {
	t.Helper()
	c, err := load(t, file, words...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestFlagsBeatVariablesBeatTheFile(t *testing.T) {
	c := mustLoad(t, "id = 'file'\ndata = 'here'\nlisten = ['127.0.0.1:1']\n[limits]\npage_size = 1\nmax_prefetch = 1\n",
		"FERRY_ID=variable", "FERRY_PAGE_SIZE=2", "FERRY_MAX_PREFETCH=", "--id=flag",
		"--listen=127.0.0.1:2,stomp://127.0.0.1:3?transport.defaultHeartBeat=5,0,localhost:4", "--listen=[::1]:5")
	if l := c.Broker.Limits; c.Cluster.Name != "flag" || l.PageSize != 2 || l.MaxPrefetch != 1 {
		t.Errorf("got id %q, page size %d, prefetch %d", c.Cluster.Name, l.PageSize, l.MaxPrefetch)
	}
	if want := []string{"127.0.0.1:2", "stomp://127.0.0.1:3?transport.defaultHeartBeat=5,0", "localhost:4", "[::1]:5"}; !slices.Equal(c.Transport.Listen, want) {
		t.Errorf("listens on %q", c.Transport.Listen)
	}
	if want := filepath.Join(filepath.Dir(c.File), "here"); c.Cluster.Dir != want {
		t.Errorf("the data is in %s, want %s", c.Cluster.Dir, want)
	}
}

func TestPoliciesAndUsersReadAlikeFromEverySource(t *testing.T) {
	file := mustLoad(t, `
[policies."topic://a.>"]
max_bytes = "1 gb"
max_messages = "unlimited"
redelivery_delay = "1m30s"
[groups.g]
write = [">"]
[users."ann@example.com"]
password_hash = "`+testHash+`"
groups = ["g"]
read = ["a", "topic://b.*"]`)
	others := mustLoad(t, "",
		`--policies="topic://a.>" = {max_bytes = "1GiB", max_messages = 0, redelivery_delay = "90 s"}`,
		`FERRY_GROUPS=g.write = ">"`, `FERRY_USERS="ann@example.com" = {password_hash = "`+testHash+`", groups = "g", read = "a, /topic/b.*"}`)
	want := []broker.Policy{{Match: message.ParseDestination("topic://a.>"), MaxBytes: 1 << 30, MaxMessages: -1, RedeliveryDelay: 90 * time.Second}}
	for _, c := range []*Config{file, others} {
		ann := c.Access.Accounts[0]
		if !slices.Equal(c.Broker.Policies, want) || !slices.Equal(ann.Read, patterns("queue://a", "topic://b.*")) || !slices.Equal(ann.Write, patterns("queue://>", "topic://>")) {
			t.Errorf("got %+v and %+v", c.Broker.Policies, ann)
		}
	}
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestFilesReadAsPeopleSaveThem(t *testing.T) {
	const plain = "data = '/café'\n[limits]\nmax_store_size = \"1 gb\"\npage_size = 1000\n"
	windows := strings.ReplaceAll(plain, "\n", "\r\n")
	for name, file := range map[string]string{
		"byte-order mark": "\uFEFF" + windows,
		"old Mac":         strings.ReplaceAll(plain, "\n", "\r"),
		"UTF-16":          inUTF16("\uFEFF"+windows, binary.LittleEndian),
		"UTF-16, big end": inUTF16("\uFEFF"+windows, binary.BigEndian),
		"UTF-16, no mark": inUTF16(windows, binary.LittleEndian),
		"Latin-1":         strings.ReplaceAll(plain, "é", "\xe9"),
		"no-break spaces": strings.ReplaceAll(plain, " ", "\u00A0"),
		"bare size":       strings.ReplaceAll(plain, `"1 gb"`, "1 gb # enough"),
		"bare GiB":        strings.ReplaceAll(plain, `"1 gb"`, "1GiB"),
		"bytes":           strings.ReplaceAll(plain, `"1 gb"`, "1_073_741_824"),
		"quoted number":   strings.ReplaceAll(plain, "1000", `"1000"`),
	} {
		c, err := load(t, file)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if l := c.Broker.Limits; l.MaxStoreSize != 1<<30 || l.PageSize != 1000 || !strings.HasSuffix(c.Cluster.Dir, "café") {
			t.Errorf("%s: got %d, %d, %q", name, l.MaxStoreSize, l.PageSize, c.Cluster.Dir)
		}
	}
}

func TestProblemsNameTheirPlaceAndTheFix(t *testing.T) {
	for _, c := range []struct{ file, word, want string }{
		{"\n\nlisen = 'x'", "", "ferry.toml:3: lisen: unknown key; did you mean listen?"},
		{"[limits]\nmaxMessageSize = 1", "", ":2: limits.maxMessageSize: unknown key; did you mean max_message_size?"},
		{"page_size = 1", "", ":1: page_size: unknown key here; did you mean page_size under [limits]?"},
		{"tls_cert = 'a'", "", "did you mean cert under [tls]?"},
		{"[limit]\npage_size = 1", "", ":1: limit: unknown key; did you mean limits?"},
		{testUser + "join = 'a:1'", "", ":4: users.ann.join: unknown key here; join belongs at the top"},
		{"sql = 'postgres://a'", "", "under a line [sql]"},
		{"[limits]\nmax_store_size = '1 gig'", "", `:2: limits.max_store_size: "1 gig" has an unknown unit`},
		{"[limits]\nmax_store_size = '1,5 GB'", "", "is not a size"},
		{"[limits]\nmax_store_size = '1.024 MB'", "", "decimals or thousands"},
		{"[limits]\nmax_store_size = '99999999 TiB'", "", "too large"},
		{"[limits]\nmax_message_size = '2g'", "", "the most is 1 GiB"},
		{"[limits]\npage_size = 1,000", "", ":2: the value is not TOML"},
		{"[limits]\npage_size = -1", "", "the least is 1"},
		{"[limits]\nresend_window = 30", "", `write "30ms" or "30s"`},
		{"id = 'a'\nid = 'b'", "", ":2: key id is already defined"},
		{"id: a", "", ":1: write key = value"},
		{"id = “a”", "", "typographic"},
		{`data = "C:\ferry\temp"`, "", "use single ones"},
		{`data = "C:\Users"`, "", "use single ones"},
		{"data = ''", "", "the value is empty"},
		{"join = [\n'a:1',\n'b']", "", `:3: join: "b" is not an address`},
		{"[policies.orders.>]", "", "needs quotes"},
		{"[policies.orders.eu]\nmax_messages = 1", "", "a name with dots needs quotes"},
		{"[[policies]]\nmatch = 'a'", "", "as in [policies.NAME]"},
		{"[policies.'a*']", "", "misplaced wildcard"},
		{"[policies.a]\n[policies.'queue://a']", "", ":2: policies.\"queue://a\": queue://a has a policy already"},
		{"[policies.a]\nwhen_full = 'refuze'", "", "did you mean refuse?"},
		{"[policies.a]\naging = '1s'", "", "did you mean ageing?"},
		{"[users.ann]\nread = 'a'", "", "cannot log in"},
		{"[users.ann]\ncertificate = 'CN=a'", "", "add --tls-client-ca"},
		{testUser + "write = 'topik://a'", "", "must start with queue://"},
		{testUser + "groups = 'opps'\n[groups.ops]", "", "did you mean ops?"},
		{testUser, "--allow-anonymous", "[users.anonymous]"},
		{"[limits]\npage_size = 'x'", "--page-size=1", ":2: limits.page_size"},
		{"", "FERRY_EXPECT=three", `FERRY_EXPECT: "three" is not a whole number`},
		{"", "--expect=3", "without --join"},
		{"", "--join=127.0.0.1:1", "add --id"},
		{"id = 'a'", "--join=192.0.2.1:7616", "set that to 0.0.0.0:PORT"},
		{"", "--listen=61616", `write "127.0.0.1:61616"`},
		{"", "--admin=127.0.0.1:7616", "also used by --cluster"},
		{"", "--pprof=:6060", "only on loopback"},
		{"", "--policies=a", "--policies: "},
	} {
		if _, err := load(t, c.file, strings.Fields(c.word)...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q %s:\n got %v\nwant %s", c.file, c.word, err, c.want)
		}
	}
}

func TestAddressesBeyondLoopbackNeedUsersAndASecret(t *testing.T) {
	for _, flag := range []string{"--listen=0.0.0.0:1", "--listen=stomp://[::]:1?a=b", "--listen=:1", "--cluster=192.0.2.1:1", "--admin=mq1:1"} {
		for _, c := range []struct {
			file, secret          string
			lacksUsers, lacksKeys bool
		}{{"", "", true, true}, {testUser, "", false, true}, {"", testSecret, true, false}, {testUser, testSecret, false, false}, {"allow_anonymous = true", testSecret, false, false}} {
			_, err := load(t, c.file, flag, "FERRY_CLUSTER_SECRET="+c.secret)
			text := ""
			if err != nil {
				text = err.Error()
			}
			if strings.Contains(text, "--allow-anonymous") != c.lacksUsers || strings.Contains(text, "--cluster-secret-file") != c.lacksKeys || (err == nil) == (c.lacksUsers || c.lacksKeys) {
				t.Errorf("%s with %+v: %v", flag, c, err)
			}
		}
	}
}

func TestSecretsAreNeverRepeated(t *testing.T) {
	const word = "hunter2"
	for _, file := range []string{
		"cluster_secret = " + word, "cluster_secret = '" + word + "'", "cluster_secret = '" + word, "cluster_secrets = '" + word + "'",
		"[users.a]\npassword = '" + word + "'", "[users.a]\npassword_hash = '" + word + "'", "[sql]\nurl = 'oracle://u:" + word + "@h'", "[sql]\nurl = 'mysql://u:" + word + "%@h'",
	} {
		if _, err := load(t, file); err == nil || strings.Contains(err.Error(), word) {
			t.Errorf("%q: %v", file, err)
		}
	}
	shown := mustLoad(t, testUser, "--cluster-secret="+testSecret, "--sql=mysql://u:"+word+"@h/d").String()
	if strings.Contains(shown, word) || strings.Contains(shown, testSecret) || strings.Contains(shown, testHash) {
		t.Errorf("the settings show a secret:\n%s", shown)
	}
}

func TestPrintedSettingsReadBack(t *testing.T) {
	first := mustLoad(t, "[policies.'>']\nmax_bytes = 1025\nageing = '90m'\nredelivery_back_off = 1.5", "--data=/var/a b", "--max-store-size=1.5g")
	second := mustLoad(t, first.String())
	second.Cluster.Dir = first.Cluster.Dir // It is not absolute on Windows.
	if first.String() != second.String() {
		t.Errorf("%s\nchanged on the way through to:\n%s", first, second)
	}
	if changed := first.NeedsRestart(mustLoad(t, first.String()+testUser, "--data=/var/a b", "--cache-size=1g", "--log-level=debug", "--cluster-secret="+testSecret)); !slices.Equal(changed, []string{"limits.cache_size"}) {
		t.Errorf("a restart is needed for %v", changed)
	}
}

func TestAMisspeltVariableGetsAWarning(t *testing.T) {
	c := mustLoad(t, "", "FERRY_LISTN=a", "FERRY_USER=a", "FERRY_SERVICE_HOST=a", "FERRY_PORT=a")
	if want := []string{"FERRY_LISTN is not a setting; did you mean FERRY_LISTEN?"}; !slices.Equal(c.Warnings, want) {
		t.Errorf("got %q", c.Warnings)
	}
}

func TestEveryLimitAndPolicyFieldIsASetting(t *testing.T) {
	c, policy := &Config{}, broker.Policy{Match: message.ParseDestination("a")}
	history := slices.DeleteFunc(c.settings(), func(s setting) bool { return s.key != "history" })
	for _, s := range slices.Concat(c.limitSettings(), history, policySettings(&policy)) {
		takes := func(text string) bool {
			var found problems
			return s.read(&reader{problems: &found}, &node{text: text}) == nil && len(found) == 0
		}
		if !slices.ContainsFunc([]string{"1000", "2000000", "50", "1g", "1h", "true", "hold", "shared", "always", "consumed"}, takes) {
			t.Errorf("%s takes none of the sample values", s.key)
		}
	}
	for _, fields := range []reflect.Value{reflect.ValueOf(c.Broker.Limits), reflect.ValueOf(policy)} {
		for field, value := range fields.Fields() {
			if value.IsZero() {
				t.Errorf("%s.%s has no setting; add one here and to docs/configuration.md", fields.Type(), field.Name)
			}
		}
	}
}

func TestTheManualHasEverySettingWithItsDefault(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	for i, s := range slices.Concat(defaults().settings(), policySettings(&broker.Policy{}), (&user{}).settings()) {
		_, leaf := cutKey(s.key)
		row := "| `" + leaf + "` | "
		if i < len(defaults().settings()) {
			if shown := (&flagValue{setting: s}).String(); shown != "" {
				row += "`" + shown + "` |"
			}
		}
		if !strings.Contains(string(manual), row) {
			t.Errorf("docs/configuration.md lacks the row %s", row)
		}
	}
}

func FuzzDocument(f *testing.F) {
	f.Add(testUser + "[[policies]]\n[policies.a]\nb.c = {d = [1, {e = 2}]}\n[limits]\nmax_store_size = 1 gb")
	f.Fuzz(func(t *testing.T, text string) {
		root, syntax := parseDocument(text)
		if syntax != nil {
			return
		}
		var found problems
		c := defaults()
		(&Sources{}).readKeys(c, c.settings(), &reader{file: "f", problems: &found}, root)
		for _, problem := range found {
			if !strings.HasPrefix(problem.Error(), "f:") || strings.HasPrefix(problem.Error(), "f:0") {
				t.Errorf("no line in %q", problem)
			}
		}
	})
}
