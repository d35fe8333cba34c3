/* Lays out AES_128_CTR_HMAC_SHA256_80 of RFC 9605, section 4.5.1. The cipher and the MAC are the platform's. */
#include "link.h"

enum { AES_KEY = 16, KEYS_EACH_WAY = 48, NUMBER = 4, PREFIX = 3 * 8 + 12 };

static void put_32(uint8_t *out, size_t x) {
    for (int i = 0; i < 4; i++) out[i] = (uint8_t)(x >> (24 - 8 * i));
}

/* The head ends with the datagram's number, which is the nonce. */
static bool crypt(const envelope *e, const uint8_t *keys, uint8_t *datagram, size_t head, size_t size) {
    uint8_t counter[16] = {0};
    memcpy(counter + 8, datagram + head - NUMBER, NUMBER);
    return e->platform->aes128_ctr(e->platform->user, keys, counter, datagram + head, size);
}

static bool sign(const envelope *e, const uint8_t *keys, const uint8_t *datagram, size_t head, size_t size, uint8_t mac[32]) {
    uint8_t text[PREFIX + MAX_DATAGRAM];
    memset(text, 0, PREFIX);
    put_32(text + 4, head);
    put_32(text + 12, size);
    put_32(text + 20, ENVELOPE_TAIL);
    memcpy(text + PREFIX - NUMBER, datagram + head - NUMBER, NUMBER);
    memcpy(text + PREFIX, datagram, head + size);
    return e->platform->hmac_sha256(e->platform->user, keys + AES_KEY, text, PREFIX + head + size, mac);
}

size_t amb_seal(const envelope *e, uint32_t number, ambit_bytes packet, uint8_t datagram[MAX_DATAGRAM]) {
    uint8_t mac[32];
    if (packet.size > MAX_DATAGRAM - ENVELOPE_HEAD - ENVELOPE_TAIL) return 0;
    put_32(datagram, e->id);
    put_32(datagram + 4, number);
    memcpy(datagram + ENVELOPE_HEAD, packet.data, packet.size);
    if (!crypt(e, e->keys, datagram, ENVELOPE_HEAD, packet.size)) return 0;
    if (!sign(e, e->keys, datagram, ENVELOPE_HEAD, packet.size, mac)) return 0;
    memcpy(datagram + ENVELOPE_HEAD + packet.size, mac, ENVELOPE_TAIL);
    return ENVELOPE_HEAD + packet.size + ENVELOPE_TAIL;
}

link_fault amb_unseal(const envelope *e, uint8_t *datagram, size_t size, uint32_t *number, ambit_bytes *packet) {
    const uint8_t *keys = e->keys + KEYS_EACH_WAY;
    uint8_t mac[32];
    if (size <= NUMBER + ENVELOPE_TAIL || size > MAX_DATAGRAM) return LINK_SIZE;
    size -= NUMBER + ENVELOPE_TAIL;
    if (!sign(e, keys, datagram, NUMBER, size, mac)) return LINK_FORGED;
    /* The time that this takes must not tell how much of the tag was right. */
    volatile uint8_t difference = 0;
    for (size_t i = 0; i < ENVELOPE_TAIL; i++) difference |= mac[i] ^ datagram[NUMBER + size + i];
    if (difference || !crypt(e, keys, datagram, NUMBER, size)) return LINK_FORGED;
    *number = 0;
    for (int i = 0; i < NUMBER; i++) *number = *number << 8 | datagram[i];
    *packet = amb_bytes(datagram + NUMBER, size);
    return LINK_FINE;
}
