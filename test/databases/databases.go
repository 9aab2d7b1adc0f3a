// Package databases runs real PostgreSQL, MariaDB and MySQL servers on loopback, for tests and benchmarks.
// It needs Debian's postgresql and mariadb-server packages. As root it runs them as the packages' users.
// MySQL cannot be installed beside MariaDB, so .ci/run puts conda-forge's under ferry-test/mysql in the user's cache directory.
package databases

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	_ "github.com/go-sql-driver/mysql" // the driver "mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
)

// Kind is a make of server.
type Kind string

// The kinds of server.
const (
	Postgres Kind = "postgres"
	MariaDB  Kind = "mysql"
	MySQL    Kind = "mysql8"
)

const patience = 90 * time.Second

// Server is one server with its own data directory.
type Server struct {
	Kind Kind

	dir       string
	port      int
	process   *os.Process
	exited    chan struct{}
	databases atomic.Int32
}

// New makes a data directory and starts a server on it. Close undoes both.
func New(kind Kind, port int) (*Server, error) {
	dir, err := os.MkdirTemp("", "ferry-"+string(kind)+"-")
	if err != nil {
		return nil, err
	}
	s := &Server{Kind: kind, dir: dir, port: port}
	if err = s.initialize(); err == nil {
		err = s.Start()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) data() string { return filepath.Join(s.dir, "data") }

// command prepares one of the server's programs. Debian keeps them off the path.
func (s *Server) command(name string, args ...string) (*exec.Cmd, error) {
	if s.Kind == MySQL {
		cache, err := os.UserCacheDir()
		options := []string{"--no-defaults", "--datadir=" + s.data(), "--tmpdir=" + s.dir, "--user=root", "--skip-log-bin", "--performance-schema=off", "--innodb-redo-log-capacity=32M"}
		return exec.Command(filepath.Join(cache, "ferry-test", "mysql", "bin", name), append(options, args...)...), err
	}
	for _, pattern := range []string{"/usr/lib/postgresql/*/bin/", "/usr/sbin/"} {
		if found, _ := filepath.Glob(pattern + name); len(found) > 0 {
			name = found[len(found)-1]
		}
	}
	cmd := exec.Command(name, args...)
	cmd.Dir = s.dir
	return cmd, runAs(cmd, string(s.Kind))
}

func (s *Server) initialize() error {
	name, args := "initdb", []string{"--no-sync", "--auth=trust", "--username=ferry", "--encoding=UTF8", "--locale=C", s.data()}
	switch s.Kind {
	case MariaDB:
		name, args = "mariadb-install-db", append(s.mariaDBOptions(), "--auth-root-authentication-method=normal", "--skip-test-db")
	case MySQL:
		name, args = "mysqld", []string{"--initialize-insecure"}
	}
	cmd, err := s.command(name, args...)
	if err != nil {
		return err
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", name, err, output)
	}
	return nil
}

func (s *Server) mariaDBOptions() []string {
	return []string{"--no-defaults", "--datadir=" + s.data(), "--tmpdir=" + s.dir, "--innodb-log-file-size=32M"}
}

// Start starts the server again after Crash, and waits until it answers.
func (s *Server) Start() error {
	port := strconv.Itoa(s.port)
	name, args := "postgres", []string{"-D", s.data(), "-h", "127.0.0.1", "-p", port, "-k", s.dir}
	addresses := []string{"--bind-address=127.0.0.1", "--port=" + port, "--socket=" + filepath.Join(s.dir, "socket")}
	switch s.Kind {
	case MariaDB:
		name, args = "mariadbd", append(s.mariaDBOptions(), addresses...)
	case MySQL:
		name, args = "mysqld", append(addresses, "--mysqlx=off")
	}
	cmd, err := s.command(name, args...)
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	s.process, s.exited = cmd.Process, make(chan struct{})
	go func() {
		defer close(s.exited)
		_ = cmd.Wait() // It ends only by failing or by Crash.
	}()
	if err := s.awaitAnswer(); err != nil {
		output, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%s: %w\n%s", name, err, output)
	}
	return nil
}

func (s *Server) awaitAnswer() error {
	for deadline := time.Now().Add(patience); ; {
		err := s.administer("SELECT 1")
		if err == nil || time.Now().After(deadline) {
			return err
		}
		select {
		case <-s.exited:
			return errors.New("it has stopped")
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (s *Server) administer(statement string) error {
	db, err := s.connect(strings.TrimSuffix(string(s.Kind), "8")) // Each has a database of that name.
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_, err = db.ExecContext(ctx, statement)
	return err
}

// Crash stops the server with no chance to finish anything, and waits until it is gone.
func (s *Server) Crash() {
	if s.process == nil {
		return
	}
	signal := syscall.SIGKILL
	if s.Kind == Postgres {
		signal = syscall.SIGQUIT // Its immediate shutdown, which also ends the processes of the connections.
	}
	_ = s.process.Signal(signal) // It may have ended by itself.
	<-s.exited
	s.process = nil
}

// Close stops the server and deletes its data.
func (s *Server) Close() error {
	s.Crash()
	return os.RemoveAll(s.dir)
}

// Database is an open database of a Server.
type Database struct {
	*sql.DB
	// URL is for ferry, and JDBCURL for ActiveMQ on PostgreSQL.
	URL, JDBCURL string
}

// NewDatabase creates an empty database.
func (s *Server) NewDatabase() (*Database, error) {
	name := fmt.Sprint("ferry", s.databases.Add(1))
	if err := s.administer("CREATE DATABASE " + name); err != nil {
		return nil, err
	}
	db, err := s.connect(name)
	return &Database{db, s.url(name), fmt.Sprintf("jdbc:postgresql://127.0.0.1:%d/%s?user=ferry", s.port, name)}, err
}

func (s *Server) url(name string) string {
	if s.Kind != Postgres {
		return fmt.Sprintf("mysql://root@127.0.0.1:%d/%s", s.port, name)
	}
	return fmt.Sprintf("postgres://ferry@127.0.0.1:%d/%s", s.port, name)
}

func (s *Server) connect(name string) (*sql.DB, error) {
	if s.Kind != Postgres {
		return sql.Open("mysql", fmt.Sprintf("root@tcp(127.0.0.1:%d)/%s", s.port, name))
	}
	return sql.Open("pgx", s.url(name))
}
