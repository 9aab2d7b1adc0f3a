package sqlstore

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// The XID column is in base 64: a sign, a subscription's pending LAST_ACKED_ID and priority,
// the format id, the length of the global id, that id, and the qualifier.
const (
	sentSign   = '+'
	takenSign  = '-'
	xidPrefix  = 1 + 8 + 1
	xidHeader  = xidPrefix + 4 + 2
	maxXIDPart = 64 // as XA has it
)

func encodeXID(sign byte, id codec.TransactionID) string {
	data := append(make([]byte, 0, xidHeader), sign)[:xidPrefix]
	data = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(data, uint32(id.FormatID)), uint16(len(id.Global)))
	return base64.StdEncoding.EncodeToString(slices.Concat(data, id.Global, id.Qualifier))
}

// pendingStep is what an XID column says.
type pendingStep struct {
	branch    string
	sent      bool
	lastAcked int64
}

func decodeXID(column string) (pendingStep, error) {
	data, err := base64.StdEncoding.DecodeString(column)
	if err != nil || len(data) < xidHeader || xidHeader+int(binary.BigEndian.Uint16(data[xidHeader-2:])) > len(data) {
		return pendingStep{}, fmt.Errorf("the XID %.300q is not one of ActiveMQ's", column)
	}
	end := xidHeader + int(binary.BigEndian.Uint16(data[xidHeader-2:]))
	id := codec.TransactionID{FormatID: int32(binary.BigEndian.Uint32(data[xidPrefix:])), Global: data[xidHeader:end], Qualifier: data[end:]}
	return pendingStep{id.Branch(), data[0] == sentSign, int64(binary.BigEndian.Uint64(data[1:]))}, nil
}

// firstPreparedID starts the IDs of what prepared branches sent, which has no place in a queue yet.
// They lie above all others, because ActiveMQ deletes a topic's rows up to LAST_ACKED_ID, prepared or not.
const firstPreparedID = 1 << 62

// branch is a prepared XA branch as the tables hold it.
type branch struct {
	sent, taken               []int64
	topics                    map[string]bool
	omittedSends, omittedAcks int
}

// writeBranches brings the prepared branches up to date. The rows that they took are written already.
func (p *pass) writeBranches() error {
	prepared := p.Prepared()
	for stage, b := range p.branches {
		if prepared[stage] != "" {
			continue
		}
		delete(p.branches, stage)
		for _, id := range b.sent {
			if err := p.delete(id); err != nil {
				return err
			}
		}
		if err := p.setXID(b.taken, nil); err != nil {
			return err
		}
	}
	for stage, xid := range prepared {
		if p.branches[stage] == nil {
			p.branches[stage] = &branch{topics: map[string]bool{}}
			if err := p.writeBranch(p.branches[stage], stage, xid); err != nil {
				return err
			}
		}
		p.omitted.Messages += p.branches[stage].omittedSends
		p.omitted.Acknowledgements += p.branches[stage].omittedAcks
	}
	return p.flush()
}

func (p *pass) writeBranch(b *branch, stage fsm.StageID, xid string) error {
	sends, removals := p.Staged(stage)
	id, err := codec.ParseBranch(xid)
	if err != nil || max(len(id.Global), len(id.Qualifier)) > maxXIDPart {
		b.omittedSends, b.omittedAcks = len(sends), len(removals)
		return nil //nolint:nilerr // It is reported as omitted.
	}
	for _, r := range removals {
		if q := p.Queue(r.Queue); q != nil && q.Role == fsm.Plain {
			b.taken = append(b.taken, int64(r.ID))
		} else if q != nil {
			b.omittedAcks++
		}
	}
	if err := p.setXID(b.taken, encodeXID(takenSign, id)); err != nil {
		return err
	}
	all := len(sends)
	sends = slices.DeleteFunc(sends, func(item fsm.Item) bool { return !slices.ContainsFunc(item.Queues, carries) })
	b.omittedSends = all - len(sends)
	return p.readAll(sends, func(_ *fsm.Item, m *message.Message, _ int, unread error) error {
		if !m.Persistent || unread != nil {
			b.omittedSends++
			return nil
		}
		p.preparedRows++
		row, err := newRow(firstPreparedID+p.preparedRows, m, 0, p.maxRowSize)
		if err == nil {
			err = row.sendIn(id)
		}
		if err != nil {
			b.omittedSends++
			return nil //nolint:nilerr // Likewise.
		}
		if b.sent = append(b.sent, row.id); m.Destination.Kind == message.Topic {
			b.topics[row.container] = true
		}
		return p.insert(&row)
	})
}

// sendIn makes the row part of a branch. ActiveMQ takes the branch from the message, and only the sign from the column.
func (r *messageRow) sendIn(id codec.TransactionID) error {
	decoded, err := codec.StoreFormat.Decode(r.data)
	if err != nil {
		return err
	}
	decoded.(*codec.Message).Transaction = id
	r.xid = encodeXID(sentSign, id)
	r.data, err = codec.StoreFormat.Append(nil, decoded)
	return err
}

func (p *pass) setXID(ids []int64, xid any) error {
	for page := range slices.Chunk(ids, maxTuples) {
		if _, err := p.t.exec("UPDATE "+p.t.messages+" SET XID = ? WHERE ID IN "+idList(page), xid); err != nil {
			return err
		}
	}
	return nil
}
