package datagram

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"hash"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

const (
	// KeyBytes is the length of an offer's keys: those of the client's datagrams, and then those of the gateway's.
	KeyBytes = 2 * (cipherKeyBytes + macKeyBytes)

	cipherKeyBytes = 16
	macKeyBytes    = 32
	nonceBytes     = 12
	tagBytes       = 10
	idBytes        = 4
	numberBytes    = 4
)

// ID returns the id of the link that a client's UDP datagram claims to belong to.
func ID(datagram []byte) (id uint32, ok bool) {
	if len(datagram) <= idBytes+numberBytes+tagBytes || len(datagram) > MaxBytes {
		return 0, false
	}
	return binary.BigEndian.Uint32(datagram), true
}

// envelope turns packets into datagrams and back.
type envelope struct {
	id uint32
	// sealer and opener are nil over WebTransport, which has its own encryption.
	sealer, opener *aead
	// headOut and headIn are the lengths of what comes before a packet, and tail is that of what follows.
	headOut, headIn, tail int
	maxBytes              int
}

func newEnvelope(offer *clientpb.Offer, gateway bool) (envelope, error) {
	if offer.GetUrl() != "" {
		return envelope{headOut: numberBytes, headIn: numberBytes, maxBytes: maxWebTransportBytes}, nil
	}
	keys := offer.GetKeys()
	if len(keys) != KeyBytes {
		return envelope{}, fmt.Errorf("%w: the offer has %d bytes of keys, and needs %d", ErrMalformed, len(keys), KeyBytes)
	}
	e := envelope{
		id: offer.GetId(), sealer: newAEAD(keys[:KeyBytes/2]), opener: newAEAD(keys[KeyBytes/2:]),
		headOut: idBytes + numberBytes, headIn: numberBytes, tail: tagBytes, maxBytes: MaxBytes,
	}
	if gateway {
		e.sealer, e.opener = e.opener, e.sealer
		e.headOut, e.headIn = e.headIn, e.headOut
	}
	return e, nil
}

// seal finishes a datagram, which holds room for the head and then a packet.
func (e *envelope) seal(datagram []byte, number uint32) []byte {
	if e.headOut > numberBytes {
		binary.BigEndian.PutUint32(datagram, e.id)
	}
	binary.BigEndian.PutUint32(datagram[e.headOut-numberBytes:], number)
	if e.sealer == nil {
		return datagram
	}
	head, body, nonce := datagram[:e.headOut], datagram[e.headOut:], nonceOf(number)
	e.sealer.crypt(nonce, body)
	return append(datagram, e.sealer.tag(nonce, head, body)...)
}

// open checks a datagram, and decrypts its packet in place.
func (e *envelope) open(datagram []byte) (number uint32, body []byte, err error) {
	if len(datagram) <= e.headIn+e.tail || len(datagram) > e.maxBytes {
		return 0, nil, ErrSize
	}
	end := len(datagram) - e.tail
	head, body := datagram[:e.headIn], datagram[e.headIn:end]
	number = binary.BigEndian.Uint32(head[e.headIn-numberBytes:])
	if e.opener == nil {
		return number, body, nil
	}
	nonce := nonceOf(number)
	if !hmac.Equal(e.opener.tag(nonce, head, body), datagram[end:]) {
		return 0, nil, ErrForged
	}
	e.opener.crypt(nonce, body)
	return number, body, nil
}

func nonceOf(number uint32) (nonce [nonceBytes]byte) {
	binary.BigEndian.PutUint32(nonce[nonceBytes-numberBytes:], number)
	return nonce
}

// aead is AES_128_CTR_HMAC_SHA256_80, of RFC 9605, section 4.5.1. Unity's Mono has neither GCM nor ChaCha20, but every
// platform has AES and HMAC.
type aead struct {
	block cipher.Block
	mac   hash.Hash
	// What is passed to an interface escapes, so on the stack these would be allocated for each datagram.
	counter, keystream [aes.BlockSize]byte
	scratch            [3*8 + nonceBytes]byte
}

func newAEAD(key []byte) *aead {
	// NewCipher fails only for a key of the wrong length.
	block, _ := aes.NewCipher(key[:cipherKeyBytes])
	return &aead{block: block, mac: hmac.New(sha256.New, key[cipherKeyBytes:])}
}

// crypt encrypts or decrypts in place. cipher.NewCTR would allocate for each datagram.
func (a *aead) crypt(nonce [nonceBytes]byte, data []byte) {
	copy(a.counter[:], nonce[:])
	for block := uint32(0); len(data) > 0; block++ {
		binary.BigEndian.PutUint32(a.counter[nonceBytes:], block)
		a.block.Encrypt(a.keystream[:], a.counter[:])
		data = data[subtle.XORBytes(data, data, a.keystream[:]):]
	}
}

// tag returns bytes that are good until the next call.
func (a *aead) tag(nonce [nonceBytes]byte, head, encrypted []byte) []byte {
	prefix := binary.BigEndian.AppendUint64(a.scratch[:0], uint64(len(head)))
	prefix = binary.BigEndian.AppendUint64(prefix, uint64(len(encrypted)))
	prefix = binary.BigEndian.AppendUint64(prefix, tagBytes)
	a.mac.Reset()
	a.mac.Write(append(prefix, nonce[:]...))
	a.mac.Write(head)
	a.mac.Write(encrypted)
	return a.mac.Sum(a.scratch[:0])[:tagBytes]
}
