package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	connectTimeout = 5 * time.Second
	// statementTimeout bounds the wait for a database that has stopped answering.
	statementTimeout = 30 * time.Second
	// minSilence is the least time for which a writer may leave its transaction idle.
	minSilence = 5 * time.Second
)

// database is a pool of connections, and what differs between the two kinds of server.
type database struct {
	*sql.DB
	postgres bool
	maxRows  int
	// The tables.
	messages, acks, lock string
}

// open connects to nothing yet. Its errors never repeat the URL, which may hold a password.
//
// A writer's transaction locks the lease, so the server is told to end one that stays silent for the lease's
// period. Otherwise a frozen or cut-off leader would keep its successor out.
func open(c Config, writer bool) (*database, error) {
	u, err := url.Parse(strings.TrimPrefix(c.URL, "jdbc:"))
	if err != nil {
		return nil, errors.New("the database's URL cannot be read; percent-encode its special characters")
	}
	var silence time.Duration
	if writer {
		silence = max(c.Lease, minSilence)
	}
	d := &database{
		maxRows:  c.MaxRows,
		messages: c.TablePrefix + c.MessagesTable, acks: c.TablePrefix + c.AcksTable, lock: c.TablePrefix + c.LockTable,
	}
	switch u.Scheme {
	case "postgres", "postgresql":
		d.postgres = true
		d.DB, err = openPostgres(u, silence)
	case "mysql", "mariadb":
		d.DB, err = openMySQL(u, silence)
	default:
		err = errors.New("it must start with postgres:// or mysql://")
	}
	if err != nil {
		return nil, fmt.Errorf("the database's URL: %w", err)
	}
	d.SetMaxOpenConns(c.PoolSize)
	d.SetConnMaxIdleTime(silence / 2)
	return d, nil
}

func openPostgres(u *url.URL, silence time.Duration) (*sql.DB, error) {
	config, err := pgx.ParseConfig(u.String())
	if err != nil {
		return nil, cmp.Or(errors.Unwrap(err), errors.New("its options cannot be read"))
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "ferry")
	if silence == 0 {
		return stdlib.OpenDB(*config), nil
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // Few of a writer's statements come twice.
	return stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, fmt.Sprintf("SET idle_in_transaction_session_timeout = %d; SET lock_timeout = %[1]d", silence.Milliseconds()))
		return err
	})), nil
}

func openMySQL(u *url.URL, silence time.Duration) (*sql.DB, error) {
	options := u.Query()
	password, _ := u.User.Password()
	user, password, socket := cmp.Or(options.Get("user"), u.User.Username()), cmp.Or(options.Get("password"), password), options.Get("socket")
	for _, name := range [...]string{"user", "password", "socket"} {
		options.Del(name)
	}
	if silence > 0 {
		seconds := strconv.Itoa(int(silence.Seconds()))
		options.Set("wait_timeout", seconds)
		options.Set("innodb_lock_wait_timeout", seconds)
	}
	address := "tcp(" + u.Host + ")"
	if socket != "" {
		address = "unix(" + socket + ")"
	}
	config, err := mysql.ParseDSN(address + "/?" + options.Encode())
	if err != nil {
		return nil, err
	}
	if config.DBName = strings.TrimPrefix(u.Path, "/"); config.DBName == "" {
		return nil, errors.New("it names no database")
	}
	config.User, config.Passwd, config.Logger = user, password, &mysql.NopLogger{}
	config.InterpolateParams, config.MaxAllowedPacket = true, 0 // Zero asks the server.
	config.Timeout = cmp.Or(config.Timeout, connectTimeout)
	config.ReadTimeout, config.WriteTimeout = statementTimeout, statementTimeout // A commit heeds no context.
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// now is the database's time in Unix milliseconds, so that leases do not depend on the nodes' clocks.
func (d *database) now() string {
	if d.postgres {
		return "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)"
	}
	return "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)"
}

// bind turns each ? of a statement into the server's own placeholder.
func (d *database) bind(statement string) string {
	if !d.postgres {
		return statement
	}
	var bound []byte
	for i, piece := range strings.Split(statement, "?") {
		if i > 0 {
			bound = strconv.AppendInt(append(bound, '$'), int64(i), 10)
		}
		bound = append(bound, piece...)
	}
	return string(bound)
}

// transaction is a database transaction that is cancelled if any one step of it takes too long.
type transaction struct {
	*database
	tx       *sql.Tx
	ctx      context.Context //nolint:containedctx // It is the transaction's lifetime.
	watchdog *time.Timer
	lastStep time.Time
}

var errNoAnswer = fmt.Errorf("the database has not answered for %v", statementTimeout)

// transact commits what work does, unless it fails.
func (d *database) transact(ctx context.Context, options *sql.TxOptions, work func(*transaction) error) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	t := &transaction{database: d, ctx: ctx, watchdog: time.AfterFunc(statementTimeout, func() { cancel(errNoAnswer) })}
	defer t.watchdog.Stop()
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}()
	if t.tx, err = d.BeginTx(ctx, options); err != nil {
		return err
	}
	if err := work(t); err != nil {
		_ = t.tx.Rollback() // If it fails, the connection is closed.
		return err
	}
	t.alive()
	return t.tx.Commit()
}

func (t *transaction) alive() {
	t.watchdog.Reset(statementTimeout)
	t.lastStep = time.Now()
}

// keepAlive is for long work that writes nothing, which the server would take for a frozen writer.
func (t *transaction) keepAlive() (err error) {
	if time.Since(t.lastStep) > minSilence/5 {
		_, err = t.exec("SELECT 1")
	}
	return err
}

// exec returns the number of rows that the statement changed.
func (t *transaction) exec(statement string, args ...any) (int64, error) {
	t.alive()
	result, err := t.tx.ExecContext(t.ctx, t.bind(statement), args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// query scans each row of the answer into columns and calls visit, which may be nil. It counts the rows.
func (t *transaction) query(statement string, args, columns []any, visit func() error) (count int, err error) {
	t.alive()
	rows, err := t.tx.QueryContext(t.ctx, t.bind(statement), args...)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	for ; rows.Next(); count++ {
		if err := rows.Scan(columns...); err != nil {
			return count, err
		}
		if visit != nil {
			if err := visit(); err != nil {
				return count, err
			}
		}
		t.alive()
	}
	return count, rows.Err()
}

// maxTuples keeps a statement well within both servers' limit of 65,535 arguments.
const maxTuples = 1000

// execTuples runs a statement in which %s stands for a list of tuples of that width, in as many parts as it takes.
func (t *transaction) execTuples(statement string, width int, values []any) error {
	tuple := ",(?" + strings.Repeat(",?", width-1) + ")"
	for len(values) > 0 {
		n := min(len(values)/width, maxTuples)
		if _, err := t.exec(fmt.Sprintf(statement, strings.Repeat(tuple, n)[1:]), values[:n*width]...); err != nil {
			return err
		}
		values = values[n*width:]
	}
	return nil
}

// idList returns (1,2,3).
func idList(ids []int64) string {
	list := []byte{'('}
	for _, id := range ids {
		list = append(strconv.AppendInt(list, id, 10), ',')
	}
	list[len(list)-1] = ')'
	return string(list)
}
