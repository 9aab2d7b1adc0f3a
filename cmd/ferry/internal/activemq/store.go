package activemq

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
)

// store carries a JDBC adapter over. The plain one confirms after the database, and one with a journal before it.
func (im *importer) store(broker *element) {
	mode, adapter := "sync", broker.first("persistenceAdapter", "jdbcPersistenceAdapter")
	if adapter == nil {
		mode, adapter = "behind", cmp.Or(
			broker.first("persistenceFactory", "journalPersistenceAdapterFactory"),
			broker.first("persistenceFactory", "journaledJDBC"),
			broker.first("persistenceAdapter", "journaledJDBC"))
	}
	if adapter == nil {
		return
	}
	source := im.dataSource(adapter)
	address, err := im.databaseURL(source)
	if err != nil {
		adapter.takeAll()
		im.skip(adapter, describe(adapter, ""), err.Error())
		return
	}
	sql := im.out.table("sql")
	sql.set("url", config.Quote(address))
	sql.set("mode", config.Quote(mode))
	im.storeOptions(adapter, sql)
	if size, err := strconv.Atoi(im.property(source, "maxTotal", "maxActive", "maxConnections", "maximumPoolSize", "maxPoolSize")); err == nil && size > 0 {
		sql.set("pool_size", strconv.Itoa(min(size, 1000)))
	}
	im.toDo = append(im.toDo, `stop ActiveMQ, then read its messages with "ferry restore --data DIR --sql URL" before the first start`)
}

func (im *importer) storeOptions(adapter *element, sql *table) {
	if create := im.value(adapter, "createTablesOnStartup"); create != "" {
		sql.set("create_tables", strconv.FormatBool(isTrue(create)))
	}
	if interval := im.number(adapter, "checkpointInterval", 0); interval > 0 {
		sql.set("checkpoint_interval", milliseconds(interval))
	}
	dialect := adapter.first("adapter", "*")
	if rows := im.number(adapter, "maxRows", im.number(dialect, "maxRows", 0)); rows > 0 {
		sql.set("max_rows", strconv.FormatInt(min(rows, 1_000_000), 10))
	}
	if lease := im.number(adapter.first("locker", "lease-database-locker"), "lockAcquireSleepInterval", 0); lease > 0 {
		sql.set("lease_period", milliseconds(max(lease, 100)))
	}
	statements := cmp.Or(adapter.first("statements", "statements"), dialect.first("statements", "statements"))
	for _, names := range [][2]string{
		{"tablePrefix", "table_prefix"}, {"messageTableName", "messages_table"},
		{"durableSubAcksTableName", "acks_table"}, {"lockTableName", "lock_table"},
	} {
		if name := im.value(statements, names[0]); name != "" {
			sql.set(names[1], config.Quote(name))
		}
	}
}

// dataSource returns the bean that an adapter names or holds, or nil.
func (im *importer) dataSource(adapter *element) *element {
	source := adapter.first("dataSource", "bean")
	if id := strings.TrimPrefix(adapter.take("dataSource"), "#"); id != "" {
		source = im.bean(id)
	}
	if source != nil {
		source.used = true
		source.take("class")
		source.take("destroy-method")
	}
	return source
}

func (im *importer) bean(id string) *element {
	if beans := im.root.find(func(e *element) bool { return e.name == "bean" && e.peek("id") == id }); len(beans) > 0 {
		return beans[0]
	}
	return nil
}

// property takes the first of a bean's properties that has one of the names.
func (im *importer) property(bean *element, names ...string) string {
	for _, p := range bean.children {
		if p.name == "property" && slices.Contains(names, p.peek("name")) {
			p.used = true
			p.take("name")
			if value := p.first("value"); value != nil {
				p.attributes = append(p.attributes, &attribute{name: "value", value: value.text})
			}
			return im.value(p, "value")
		}
	}
	return ""
}

var errOtherDatabase = errors.New(`ferry's SQL store needs PostgreSQL, MySQL or MariaDB, and this names none of them; "ferry migrate" moves messages out of any store`)

func (im *importer) databaseURL(source *element) (string, error) {
	if source == nil {
		return "", errOtherDatabase
	}
	u, err := url.Parse(strings.TrimPrefix(im.property(source, "url", "URL", "jdbcUrl"), "jdbc:"))
	if err != nil {
		return "", errors.New("its JDBC URL cannot be read; set url under [sql]")
	}
	if u.Scheme == "" {
		u = im.urlFromParts(source)
	}
	if u.Scheme = map[string]string{"postgresql": "postgres", "mysql": "mysql", "mariadb": "mysql"}[u.Scheme]; u.Scheme == "" || u.Opaque != "" {
		source.takeAll()
		return "", errOtherDatabase
	}
	im.property(source, "driverClassName", "driverClass")
	options := u.Query()
	name := cmp.Or(im.property(source, "username", "user"), options.Get("user"))
	if password := cmp.Or(im.property(source, "password"), options.Get("password")); password != "" {
		u.User = url.UserPassword(name, password)
	} else if name != "" {
		u.User = url.User(name)
	}
	u.RawQuery = im.databaseOptions(source, options).Encode()
	return u.String(), nil
}

// urlFromParts reads a driver's own DataSource, which has properties in place of a URL.
func (im *importer) urlFromParts(source *element) *url.URL {
	u := &url.URL{Host: cmp.Or(im.property(source, "serverName"), "localhost"), Path: "/" + im.property(source, "databaseName")}
	if port := im.property(source, "portNumber", "port"); port != "" && port != "0" {
		u.Host = net.JoinHostPort(u.Host, port)
	}
	for _, scheme := range []string{"postgresql", "mysql", "mariadb"} {
		if strings.Contains(source.peek("class"), scheme) {
			u.Scheme = scheme
		}
	}
	return u
}

// databaseOptions keeps the options of a JDBC URL that ferry's drivers share.
func (im *importer) databaseOptions(source *element, options url.Values) url.Values {
	kept := url.Values{}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		switch value := options.Get(name); {
		case name == "user" || name == "password":
		case name == "sslmode" || name == "sslrootcert":
			kept.Set(name, value)
		case name == "currentSchema":
			kept.Set("search_path", value)
		case name == "ssl" && isTrue(value) && !options.Has("sslmode"):
			kept.Set("sslmode", "verify-full")
		case name == "useSSL" && isTrue(value):
			kept.Set("tls", "true")
		default:
			im.skip(source, "the option "+name+" of the JDBC URL", "it is for the Java driver")
		}
	}
	return kept
}
