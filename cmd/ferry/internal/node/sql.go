package node

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/transport/sqlstore"
)

// flushTimeout bounds how long the SQL store can delay an orderly stop.
const flushTimeout = 5 * time.Second

func (n *node) prepareSQL() (err error) {
	if err := sqlstore.CheckRestored(n.Config.Cluster.Dir); err != nil || n.Config.SQL.URL == "" {
		return err
	}
	n.sql, err = sqlstore.Open(n.Config.SQL, n.Logger)
	return err
}

// flushSQL takes a last checkpoint, so that a cluster stopped in good order leaves its tables current.
func (n *node) flushSQL() {
	if n.sql != nil {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		n.sql.Flush(ctx)
	}
}
