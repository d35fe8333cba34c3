package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// A world's description can be larger than a message. It is stored in parts under a name of its own,
// and takes effect when a manifest that names it is stored.

func (s *Store) descriptionPrefix(manifest *nodepb.Manifest) string {
	return s.prefix + "store.description." + manifest.Description + "."
}

// readDescription reads the description that a manifest names.
func (s *Store) readDescription(ctx context.Context, manifest *nodepb.Manifest) (*nodepb.Description, error) {
	if manifest.Description == "" {
		return &nodepb.Description{Fingerprint: manifest.Fingerprint, Outline: manifest.Outline}, nil
	}
	var data []byte
	for part := range int(manifest.DescriptionParts) {
		found, err := Last(ctx, subject{s, s.manifestStream(), s.descriptionPrefix(manifest) + strconv.Itoa(part)})
		if err != nil {
			return nil, err
		}
		if found.Seq == 0 {
			return nil, s.explainMissingDescription(ctx, manifest)
		}
		data = append(data, found.Data...)
	}
	description := &nodepb.Description{}
	if err := description.UnmarshalVT(data); err != nil {
		return nil, damaged(err)
	}
	return description, descriptionShape().check(data)
}

func (s *Store) explainMissingDescription(ctx context.Context, named *nodepb.Manifest) error {
	manifest, _, err := s.readManifest(ctx)
	switch {
	case err != nil:
		return err
	case manifest.Description != named.Description:
		return errUnsettled
	default:
		return damaged(errors.New("a part of the world's description is missing"))
	}
}

// replaceManifest stores a manifest and its description, if the manifest at after is still the latest.
func (s *Store) replaceManifest(ctx context.Context, next *nodepb.Manifest, description *nodepb.Description, after uint64) error {
	data, err := description.MarshalVT()
	if err != nil {
		return err
	}
	next.Fingerprint, next.Outline = nil, nil
	next.Description, next.DescriptionParts = rand.Text(), 0
	for part := range slices.Chunk(data, s.partSize()) {
		if _, err := s.publish(ctx, fmt.Sprint(s.descriptionPrefix(next), next.DescriptionParts), part); err != nil {
			s.forgetDescription(ctx, next)
			return err
		}
		next.DescriptionParts++
	}
	_, err = s.writeManifest(ctx, next, after)
	if lostRace(err) {
		s.forgetDescription(ctx, next)
	}
	if err != nil {
		return err
	}
	s.forgetDescription(ctx, s.manifest)
	s.manifest, s.description = next, description
	return nil
}

// forgetDescription frees the room of a description that no stored manifest names. Failing to costs only that room.
func (s *Store) forgetDescription(ctx context.Context, manifest *nodepb.Manifest) {
	if manifest.Description != "" {
		_ = s.purge(ctx, s.manifestStream(), jetstream.StreamPurgeRequest{Subject: s.descriptionPrefix(manifest) + "*"})
	}
}
