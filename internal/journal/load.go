package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ambit-net/ambit/internal/nodepb"
)

// One request reads at most this much.
const (
	batchMessages = 1024
	batchBytes    = 4 << 20
)

// Thousands of grains may load at once after a fail-over, and NATS cuts off a client for which 64 MB wait.
const (
	getsAtOnce    = 64
	batchesAtOnce = 8
)

// query asks JetStream for the last message of a subject, or for the next from a sequence on.
type query struct {
	Last     string `json:"last_by_subj,omitempty"`
	Next     string `json:"next_by_subj,omitempty"`
	Seq      uint64 `json:"seq,omitempty"`
	Batch    int    `json:"batch,omitempty"`
	MaxBytes int    `json:"max_bytes,omitempty"`
}

// message has a sequence of zero if none was found.
type message struct {
	Seq  uint64 `json:"seq"`
	Data []byte `json:"data"`
}

// Load returns a journal's records from its last snapshot on, and its last sequence.
// It tries until ctx ends, unless the error is ErrRefused.
func (s *Store) Load(ctx context.Context, key string) (records []*nodepb.Record, lastSeq uint64, err error) {
	in, subject := s.locate(key)
	var r reader
	err = s.persist(ctx, func() error {
		r = reader{}
		last, err := s.get(ctx, in.name, query{Last: subject})
		if err != nil || last.Seq == 0 {
			return err
		}
		if err := r.add(last); err != nil || r.whole {
			return err
		}
		// Any replica may answer for the rest, since the leader has said how far it must reach.
		for r = (reader{}); r.last < last.Seq; {
			if err := s.readBatch(ctx, in.name, subject, &r); err != nil {
				return err
			}
		}
		if r.whole {
			return nil
		}
		// A trim that overtakes the reader leaves a gap too, but only behind a new snapshot.
		if now, err := s.get(ctx, in.name, query{Last: subject}); err != nil || now.Seq != last.Seq {
			return errUnsettled
		}
		return damaged(errors.New("a message is missing"))
	})
	if err == nil {
		records, err = r.decode()
	}
	if err != nil {
		return nil, 0, fmt.Errorf("journal of %s: %w", key, err)
	}
	return records, r.last, nil
}

// Last returns a journal's last sequence. It tries until ctx ends.
func (s *Store) Last(ctx context.Context, key string) (uint64, error) {
	in, subject := s.locate(key)
	var last message
	err := s.persist(ctx, func() (err error) {
		last, err = s.get(ctx, in.name, query{Last: subject})
		return err
	})
	return last.Seq, err
}

// get asks a stream's leader for one message. The client's own call would let any replica answer.
func (s *Store) get(ctx context.Context, stream string, q query) (message, error) {
	if err := s.gets.Acquire(ctx, 1); err != nil {
		return message{}, err
	}
	defer s.gets.Release(1)
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	request, _ := json.Marshal(q)
	reply, err := s.conn.NATS().RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.MSG.GET."+stream, request)
	if err != nil {
		return message{}, err
	}
	var answer struct {
		Error   *jetstream.APIError `json:"error"`
		Message message             `json:"message"`
	}
	if err := json.Unmarshal(reply.Data, &answer); err != nil {
		return message{}, err
	}
	if answer.Error != nil && answer.Error.ErrorCode != jetstream.JSErrCodeMessageNotFound {
		return message{}, answer.Error
	}
	return answer.Message, nil
}

// readBatch reads on from where r stands, with one request and no consumer.
func (s *Store) readBatch(ctx context.Context, stream, subject string, r *reader) error {
	if err := s.batches.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.batches.Release(1)
	ctx, cancel := context.WithTimeout(ctx, 2*requestLimit)
	defer cancel()
	client := s.conn.NATS()
	inbox, err := client.SubscribeSync(client.NewInbox())
	if err != nil {
		return err
	}
	defer func() { _ = inbox.Unsubscribe() }()
	request, _ := json.Marshal(query{Next: subject, Seq: r.last + 1, Batch: batchMessages, MaxBytes: batchBytes})
	if err := client.PublishRequest(jetstream.DefaultAPIPrefix+"DIRECT.GET."+stream, inbox.Subject, request); err != nil {
		return err
	}
	for previous := uint64(0); ; previous = r.last {
		reply, err := inbox.NextMsgWithContext(ctx)
		if err != nil {
			return err
		}
		if status := reply.Header.Get("Status"); status == "204" && previous != 0 {
			return nil
		} else if status != "" {
			return fmt.Errorf("%w (%s %s)", errUnsettled, status, reply.Header.Get("Description"))
		}
		// Each reply names the one before it, so one lost on the way is not taken for damage.
		seq, err := strconv.ParseUint(reply.Header.Get(jetstream.SequenceHeader), 10, 64)
		if err != nil || reply.Header.Get(jetstream.LastSequenceHeader) != strconv.FormatUint(previous, 10) {
			return errUnsettled
		}
		if err := r.add(message{Seq: seq, Data: reply.Data}); err != nil {
			return err
		}
	}
}
