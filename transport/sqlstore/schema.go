package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
)

// maxText is the width of ActiveMQ's text columns, in characters.
const maxText = 250

func fits(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsRune(text, 0) && utf8.RuneCountInString(text) <= maxText
}

type table struct {
	name       string
	columns    string
	definition string
	// ActiveMQ adds its other indexes when it starts. Each of these has ActiveMQ's name.
	indexes map[string]string
}

const (
	messageColumns = "ID, CONTAINER, MSGID_PROD, MSGID_SEQ, EXPIRATION, PRIORITY, XID, MSG"
	ackColumns     = "CONTAINER, CLIENT_ID, SUB_NAME, PRIORITY, SUB_DEST, SELECTOR, LAST_ACKED_ID"
)

func (d *database) tables() []table {
	binary := "LONGBLOB"
	if d.postgres {
		binary = "BYTEA"
	}
	return []table{
		{
			d.messages, messageColumns,
			"ID BIGINT NOT NULL, CONTAINER VARCHAR(250) NOT NULL, MSGID_PROD VARCHAR(250), MSGID_SEQ BIGINT, " +
				"EXPIRATION BIGINT, MSG " + binary + ", PRIORITY BIGINT, XID VARCHAR(250), PRIMARY KEY (ID)",
			map[string]string{"CIDX": "CONTAINER", "XIDX": "XID"},
		},
		{
			d.acks, ackColumns + ", XID",
			"CONTAINER VARCHAR(250) NOT NULL, SUB_DEST VARCHAR(250), CLIENT_ID VARCHAR(250) NOT NULL, " +
				"SUB_NAME VARCHAR(250) NOT NULL, SELECTOR VARCHAR(250), LAST_ACKED_ID BIGINT, " +
				"PRIORITY BIGINT DEFAULT 5 NOT NULL, XID VARCHAR(250), PRIMARY KEY (CONTAINER, CLIENT_ID, SUB_NAME, PRIORITY)",
			nil,
		},
		{d.lock, "ID, TIME, BROKER_NAME", "ID BIGINT NOT NULL, TIME BIGINT, BROKER_NAME VARCHAR(250), PRIMARY KEY (ID)", nil},
	}
}

// checkTable makes sure that a table is there with its columns, and if allowed creates it.
func (d *database) checkTable(ctx context.Context, tab table, create bool) error {
	run := func(statements ...string) error {
		return d.transact(ctx, nil, func(t *transaction) error {
			for _, statement := range statements {
				if _, err := t.exec(statement); err != nil {
					return fmt.Errorf("the table %s: %w", tab.name, err)
				}
			}
			return nil
		})
	}
	probe := "SELECT " + tab.columns + " FROM " + tab.name + " WHERE 1 = 0"
	err := run(probe)
	if create && isMissingTable(err) {
		return run(append(d.creation(tab, d.exactCollation(ctx)), probe)...)
	}
	return err
}

// exactCollation returns MySQL's or MariaDB's name for comparing text as it is. Older servers have only one that ignores trailing spaces.
func (d *database) exactCollation(ctx context.Context) string {
	name := "utf8mb4_bin"
	if !d.postgres {
		_ = d.transact(ctx, nil, func(t *transaction) error { // If it fails, so does creating the table.
			const exact = "SELECT COLLATION_NAME FROM information_schema.COLLATIONS WHERE COLLATION_NAME IN ('utf8mb4_0900_bin', 'utf8mb4_nopad_bin')"
			_, err := t.query(exact, nil, []any{&name}, nil)
			return err
		})
	}
	return name
}

func isMissingTable(err error) bool {
	const postgresCode, mysqlCode = "42P01", 1146
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code == postgresCode
	}
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && e.Number == mysqlCode
}

func (d *database) creation(tab table, collation string) []string {
	statements := []string{"CREATE TABLE IF NOT EXISTS " + tab.name + " (" + tab.definition}
	for suffix, column := range tab.indexes {
		name := tab.name[strings.LastIndex(tab.name, ".")+1:] + "_" + suffix
		if d.postgres {
			statements = append(statements, fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s ON %s (%s)", name, tab.name, column))
		} else {
			statements[0] += fmt.Sprintf(", KEY %s (%s)", name, column)
		}
	}
	if statements[0] += ")"; !d.postgres {
		statements[0] += " ENGINE=InnoDB ROW_FORMAT=DYNAMIC DEFAULT CHARSET=utf8mb4 COLLATE=" + collation
	}
	return statements
}

// maxRowSize returns the size of the largest message that the server takes.
func (t *transaction) maxRowSize() (size int, err error) {
	const otherColumns = 8 << 10
	if t.postgres {
		return 500 << 20, nil // A statement holds 1 GiB, and this one has bytes in hexadecimal.
	}
	_, err = t.query("SELECT @@max_allowed_packet", nil, []any{&size}, nil)
	return size - otherColumns, err
}
