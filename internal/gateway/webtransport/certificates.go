package webtransport

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"sync"
	"time"
)

// A browser takes a certificate by its hash only if the certificate is valid for less than two weeks.
const (
	day = 24 * time.Hour
	// certificateTerm is how long one certificate is served.
	certificateTerm = 6 * day
	// clockSlack is how wrong a player's clock may be, either way.
	clockSlack = 3 * day
)

// certificates makes the server's certificates, one for each term. It makes each a term ahead, since a
// client is told the hashes once and may connect days later.
type certificates struct {
	mu sync.Mutex
	// pair holds the certificates of the term with this number, and of the next.
	term int64
	pair [2]*tls.Certificate
}

func (c *certificates) at(now time.Time) (pair [2]*tls.Certificate, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	term := now.UnixNano() / int64(certificateTerm)
	switch term {
	case c.term:
		pair = c.pair
	case c.term + 1:
		pair[0] = c.pair[1]
	}
	for i := range pair {
		if pair[i] == nil && err == nil {
			pair[i], err = selfSigned(time.Unix(0, (term+int64(i))*int64(certificateTerm)))
		}
	}
	if err == nil {
		c.term, c.pair = term, pair
	}
	return pair, err
}

func (c *certificates) hashes(now time.Time) ([][]byte, error) {
	pair, err := c.at(now)
	if err != nil {
		return nil, err
	}
	present, next := sha256.Sum256(pair[0].Certificate[0]), sha256.Sum256(pair[1].Certificate[0])
	return [][]byte{present[:], next[:]}, nil
}

func selfSigned(termStart time.Time) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	// Chromium wants a name and a usage, though it compares the name with nothing.
	template := &x509.Certificate{
		NotBefore: termStart.Add(-clockSlack), NotAfter: termStart.Add(certificateTerm + clockSlack),
		DNSNames: []string{"localhost"}, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	template.Subject.CommonName = "Ambit gateway"
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}, nil
}
