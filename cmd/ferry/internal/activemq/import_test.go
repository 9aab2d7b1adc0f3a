package activemq

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
	"github.com/ferrymq/ferry/fsm/message"
)

var update = flag.Bool("update", false, "rewrite testdata/ferry.toml")

func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func importAndLoad(t *testing.T, path string, properties map[string]string) (Result, *config.Config) {
	t.Helper()
	result, err := Import(path, properties)
	if err != nil {
		t.Fatal(err)
	}
	loaded, err := (&config.Sources{File: write(t, "ferry.toml", result.Config)}).Load()
	if err != nil {
		t.Fatalf("%v in:\n%s", err, result.Config)
	}
	return result, loaded
}

func TestImportOfAWholeSite(t *testing.T) {
	result, loaded := importAndLoad(t, "testdata/activemq.xml", nil)
	got := regexp.MustCompile(`\$2a\$[^"]*`).ReplaceAllString(result.Config, "HASH")
	if *update {
		_ = os.WriteFile("testdata/ferry.toml", []byte(got), 0o600)
	}
	if want, _ := os.ReadFile("testdata/ferry.toml"); got != string(want) {
		t.Errorf("the config differs from testdata/ferry.toml:\n%s", got)
	}

	control, err := access.New(loaded.Access)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name, password string
		reads, writes  bool
	}{{"ops", "café au lait", true, true}, {"ann@example.com", "hello", false, true}, {"", "", false, false}} {
		user, err := control.Login(t.Context(), access.Credentials{User: c.name, Password: c.password})
		if err != nil {
			t.Fatalf("%q: %v", c.name, err)
		}
		orders := message.ParseDestination("orders.eu")
		if user.May(access.Read, orders) != c.reads || user.May(access.Write, orders) != c.writes || !user.May(access.Read, message.ParseDestination("topic://ticks.a")) {
			t.Errorf("%q has the wrong rights", c.name)
		}
	}
}

func TestGivenPropertiesFillPlaceholders(t *testing.T) {
	path := write(t, "activemq.xml", `<a:broker xmlns:a="urn:a"><a:transportConnectors><a:transportConnector uri="tcp://localhost:${port:1}"/></a:transportConnectors></a:broker>`)
	if _, loaded := importAndLoad(t, path, map[string]string{"port": "${other}", "other": "2"}); loaded.Transport.Listen[0] != "tcp://localhost:2" {
		t.Errorf("listens on %v", loaded.Transport.Listen)
	}
}

func TestAJournalBeforeTheDatabaseWritesBehind(t *testing.T) {
	_, loaded := importAndLoad(t, write(t, "activemq.xml", `<beans>
		<broker><persistenceFactory><journalPersistenceAdapterFactory dataSource="#ds" checkpointInterval="2000"/></persistenceFactory></broker>
		<bean id="ds" class="org.mariadb.jdbc.MariaDbDataSource"><property name="databaseName"><value>mq</value></property><property name="port" value="3307"/></bean>
	</beans>`), nil)
	if sql := loaded.SQL; sql.URL != "mysql://localhost:3307/mq" || sql.Mode != "behind" || sql.Checkpoint.Seconds() != 2 {
		t.Errorf("got %+v", sql)
	}
}

func TestNamesCannotAddSettings(t *testing.T) {
	_, loaded := importAndLoad(t, write(t, "activemq.xml", `<broker><plugin name="a&#10;allow_anonymous = true&#10;#"/><plugins>
		<simpleAuthenticationPlugin><users><authenticationUser username='a"] #' password="p"/></users></simpleAuthenticationPlugin></plugins></broker>`), nil)
	if loaded.Access.AllowAnonymous || loaded.Access.Accounts[0].Name != `a"] #` {
		t.Errorf("got %+v", loaded.Access)
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"<configuration><core/></configuration>": "no <broker> element",
		"<beans>\n<broker>\n</beans>":            "line 3",
		strings.Repeat("<a>", 1000):              "nest more than",
	} {
		if _, err := Import(write(t, "activemq.xml", text), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

func TestEncryptedPropertiesOpenWithTheirPassword(t *testing.T) {
	const encrypted = "ENC(AQIDBAUGBwiCjR+wQsNBsyMWVmNfI2Aff2EdtaIV7zc=)"
	for password, want := range map[string]string{"sesame": "a longer password", "wrong": encrypted, "": encrypted} {
		if got := decrypt(encrypted, password); got != want {
			t.Errorf("with %q: got %q, want %q", password, got, want)
		}
	}
}
