package webtransport

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"slices"
	"testing"
	"time"
)

func TestTheHashesThatAClientIsToldOutlastARenewal(t *testing.T) {
	var c certificates
	// told holds each day's hashes.
	var told [][][]byte
	now := time.Unix(2e9, 0)
	for today := range 40 {
		now = now.Add(day)
		hashes, err := c.hashes(now)
		if err != nil {
			t.Fatal(err)
		}
		told = append(told, hashes)
		pair, _ := c.at(now)
		served, err := x509.ParseCertificate(pair[0].Certificate[0])
		if err != nil {
			t.Fatal(err)
		}
		if now.Sub(served.NotBefore) < 3*day || served.NotAfter.Sub(now) < 3*day || served.NotAfter.Sub(served.NotBefore) >= 14*day {
			t.Fatalf("at %v, the certificate is valid from %v to %v", now, served.NotBefore, served.NotAfter)
		}
		hash := sha256.Sum256(served.Raw)
		for _, earlier := range told[max(0, today-6):] {
			if !slices.ContainsFunc(earlier, func(h []byte) bool { return bytes.Equal(h, hash[:]) }) {
				t.Fatalf("on day %d, a client that logged in within six days does not know the certificate", today)
			}
		}
	}
}
