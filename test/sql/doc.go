// Package sql tests the SQL store with real ferry processes, PostgreSQL, MariaDB and ActiveMQ. It needs the tag external.
package sql
