package admin

import (
	"encoding/json"
	"io"
	"math"
	"unicode/utf8"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/transport/admin/api"
	"github.com/ferrymq/ferry/transport/internal/convert"
)

// Export writes an api.Exported on a line for each message that only the superseded node in dir holds, and returns their count.
func Export(dir string, out io.Writer) (count int, err error) {
	lines := json.NewEncoder(out)
	lines.SetEscapeHTML(false)
	err = cluster.Export(dir, func(s *cluster.Stranded) error {
		stored, err := broker.DescribeStranded(s)
		if err != nil {
			return err
		}
		line := api.Exported{Message: describe(stored, 0, 0)}
		body, _, err := convert.Flat(stored.Message, math.MaxInt32)
		if err != nil {
			body = stored.Message.Body
		}
		line.Compression = ""
		if line.Truncated, line.Body, line.Binary = false, "", body; utf8.Valid(body) {
			line.Body, line.Binary = string(body), nil
		}
		if s.Queue.Role == fsm.Subscription {
			line.Subscription = s.Queue.Owner + ":" + s.Queue.Name
		}
		count++
		return lines.Encode(line)
	})
	return count, err
}
