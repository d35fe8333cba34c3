package token

import "fmt"

// minSecretBytes is what RFC 7518, 3.2, requires of a key for HS256.
const minSecretBytes = 32

// CheckSecret refuses a secret that is set and is short enough to guess. The error calls it by name.
func CheckSecret(name, secret string) error {
	if secret == "" || len(secret) >= minSecretBytes {
		return nil
	}
	return fmt.Errorf("%s has %d bytes, and a secret needs at least %d; make one with openssl rand -hex 32", name, len(secret), minSecretBytes)
}
