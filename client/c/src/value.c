/* The values of fields: reading and comparing them, and working out what an owner's write will become. */
#include "schema.h"

ambit_value amb_sent_value(const field *f, ambit_value sent) {
    bool unset = f->shown.optional && (amb_has_data(f) ? sent.number == 1 : sent.data.size > 0);
    return unset ? (ambit_value){0, {"", 0}, true} : sent;
}

double ambit_number(const ambit_field *f, ambit_value v) {
    if (!f) return 0;
    if (f->precision > 0) return amb_from_steps(((const field *)f)->scale, v.number);
    if (f->form == AMBIT_FORM_FLOAT) {
        uint32_t bits = (uint32_t)v.number;
        float narrow;
        memcpy(&narrow, &bits, sizeof narrow);
        return narrow;
    }
    if (f->form == AMBIT_FORM_DOUBLE) {
        double wide;
        memcpy(&wide, &v.number, sizeof wide);
        return wide;
    }
    return f->form == AMBIT_FORM_UNSIGNED ? (double)(uint64_t)v.number : (double)v.number;
}

bool amb_same_value(const field *f, const value *a, const value *b) {
    if (a->number != b->number || a->unset != b->unset) return false;
    if (amb_same(a->data, b->data)) return true;
    /* Beside its state, a model's field has counters, which a game is not shown. */
    return *f->shown.input && amb_equal(amb_find_record(amb_view(a->data), f->member->number).data,
                                        amb_find_record(amb_view(b->data), f->member->number).data);
}

static bool is_real(const field *f) {
    return f->member->kind == AMBIT_KIND_FLOAT || f->member->kind == AMBIT_KIND_DOUBLE;
}

static bool from_real(const field *f, double x, value *out) {
    if (!isfinite(x)) return false;
    x += 0.0; /* This turns -0 into 0. */
    if (f->shown.precision > 0) {
        out->number = amb_wrap(amb_to_steps(f->scale, x), f->wrap_steps);
        return fabs(x / f->shown.precision) <= 0x1p44;
    }
    out->number = (int64_t)amb_bits_of(x);
    if (f->shown.form == AMBIT_FORM_DOUBLE) return true;
    if (fabs(x) >= 0x1p128 - 0x1p103) return false;
    float narrow = (float)x + 0.0F;
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    out->number = bits;
    return true;
}

static bool from_whole(const field *f, bool negative, uint64_t magnitude, value *out) {
    if (is_real(f)) return from_real(f, negative ? -(double)magnitude : (double)magnitude, out);
    int kind = f->member->kind;
    bool is_wide =
        amb_wire_of(kind) == WIRE_64 || kind == AMBIT_KIND_INT64 || kind == AMBIT_KIND_UINT64 || kind == AMBIT_KIND_SINT64;
    uint64_t most = is_wide ? UINT64_MAX : UINT32_MAX;
    out->number = (int64_t)(negative ? 0 - magnitude : magnitude);
    if (f->shown.form == AMBIT_FORM_UNSIGNED) return magnitude <= (negative ? 0 : most);
    return f->shown.form == AMBIT_FORM_SIGNED && magnitude <= most / 2 + negative;
}

bool amb_is_utf8(ambit_bytes text) {
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    for (size_t i = 0; i < text.size;) {
        uint32_t code = (uint8_t)text.data[i++];
        if (code < 0x80) continue;
        size_t more = code >= 0xf0 ? 3 : code >= 0xe0 ? 2 : 1;
        if (code < 0xc0 || code >= 0xf8 || more > text.size - i) return false;
        code &= 0x3fU >> more;
        for (size_t end = i + more; i < end; i++) {
            if (((uint8_t)text.data[i] & 0xc0) != 0x80) return false;
            code = code << 6 | ((uint8_t)text.data[i] & 0x3f);
        }
        if (code < least[more] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) return false;
    }
    return true;
}

/* JSON writes an enum's name, a 64-bit integer and base64 as strings too. */
static bool from_text(heap *h, const field *f, ambit_bytes text, value *out) {
    if (f->shown.form == AMBIT_FORM_STRING) {
        out->data = amb_blob(h, text);
        return amb_is_utf8(text);
    }
    if (f->shown.form == AMBIT_FORM_BYTES) {
        buf bytes = {.heap = h};
        bool read = amb_read_base64(&bytes, text);
        out->data = amb_blob(h, amb_contents(&bytes));
        amb_buf_free(&bytes);
        return read;
    }
    if (f->member->type) {
        for (size_t i = 0; i < f->member->type->value_count; i++) {
            out->number = f->member->type->values[i].number;
            if (amb_equal(ambit_str(f->member->type->values[i].name), text)) return true;
        }
        return false;
    }
    bool negative = text.size > 1 && *text.data == '-';
    uint64_t magnitude = 0;
    for (size_t i = negative; i < text.size; i++) {
        uint64_t digit = (uint64_t)text.data[i] - '0';
        if (digit > 9 || magnitude > (UINT64_MAX - digit) / 10) return false;
        magnitude = magnitude * 10 + digit;
    }
    return text.size > 0 && from_whole(f, negative, magnitude, out);
}

bool amb_written_value(heap *h, const field *f, const ambit_datum *given, value *out) {
    double x = given->number;
    uint64_t n = (uint64_t)given->integer;
    *out = (value){.held = true};
    if (f->shown.form == AMBIT_FORM_PROTOBUF) return false;
    switch (given->as) {
    case AMBIT_AS_NOTHING:
        *out = (value){f->initial.number, NULL, f->initial.unset, true};
        amb_share(h, &out->data, f->initial.data);
        return true;
    case AMBIT_AS_NUMBER:
        if (is_real(f)) return from_real(f, x, out);
        return fabs(x) < 0x1p64 && x == floor(x) && from_whole(f, x < 0, (uint64_t)fabs(x), out);
    case AMBIT_AS_INT: return from_whole(f, given->integer < 0, given->integer < 0 ? 0 - n : n, out);
    case AMBIT_AS_UINT: return from_whole(f, false, n, out);
    case AMBIT_AS_BOOL: out->number = n != 0; return f->shown.form == AMBIT_FORM_BOOL;
    case AMBIT_AS_TEXT: return from_text(h, f, given->data, out);
    case AMBIT_AS_BYTES: out->data = amb_blob(h, given->data); return f->shown.form == AMBIT_FORM_BYTES;
    default: return false;
    }
}

ambit_datum amb_datum_of(const field *f, const value *v) {
    static const ambit_as by_form[] = {
        [AMBIT_FORM_BOOL] = AMBIT_AS_BOOL,   [AMBIT_FORM_SIGNED] = AMBIT_AS_INT,  [AMBIT_FORM_UNSIGNED] = AMBIT_AS_UINT,
        [AMBIT_FORM_STRING] = AMBIT_AS_TEXT, [AMBIT_FORM_BYTES] = AMBIT_AS_BYTES, [AMBIT_FORM_PROTOBUF] = AMBIT_AS_PROTOBUF,
    };
    ambit_as as = v->unset ? AMBIT_AS_NOTHING : is_real(f) ? AMBIT_AS_NUMBER : by_form[f->shown.form];
    return (ambit_datum){as, ambit_number(&f->shown, amb_shown_value(v)), v->number, amb_view(v->data), NULL, NULL};
}
