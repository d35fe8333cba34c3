package bench

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"time"
)

// identity is a certificate for loopback, with its key, made up for one run.
type identity struct {
	Certificate []byte             `json:"certificate"`
	Key         ed25519.PrivateKey `json:"key"`
}

// newIdentity also returns the settings of a client that trusts it.
func newIdentity() (*identity, *tls.Config, error) {
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{NotAfter: time.Now().AddDate(1, 0, 0), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	if err != nil {
		return nil, nil, err
	}
	certificate, err := x509.ParseCertificate(signed)
	if err != nil {
		return nil, nil, err
	}
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AddCert(certificate)
	return &identity{signed, key}, trust, nil
}

func (i *identity) serve() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{i.Certificate}, PrivateKey: i.Key}}}
}
