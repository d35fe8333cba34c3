#include "variant.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ARGUMENTS = 8 };

static struct {
    GDExtensionInterfaceVariantNewCopy copy;
    GDExtensionInterfaceVariantDestroy destroy;
    GDExtensionInterfaceVariantCall call;
    GDExtensionInterfaceVariantConstruct construct;
    GDExtensionInterfaceVariantGetType type;
    GDExtensionInterfaceVariantGetIndexed indexed;
    GDExtensionInterfaceVariantGetKeyed keyed;
    GDExtensionInterfaceGetVariantFromTypeConstructor from;
    GDExtensionInterfaceGetVariantToTypeConstructor to;
    GDExtensionInterfaceVariantGetPtrDestructor destructor;
    GDExtensionInterfaceStringNewWithUtf8CharsAndLen2 string;
    GDExtensionInterfaceStringToUtf8Chars utf8;
    GDExtensionInterfaceStringNameNewWithLatin1Chars name;
    GDExtensionInterfacePackedByteArrayOperatorIndex bytes;
    GDExtensionInterfacePackedByteArrayOperatorIndexConst read_bytes;
} godot;

void load_variants(GDExtensionInterfaceGetProcAddress find) {
    godot.copy = (GDExtensionInterfaceVariantNewCopy)find("variant_new_copy");
    godot.destroy = (GDExtensionInterfaceVariantDestroy)find("variant_destroy");
    godot.call = (GDExtensionInterfaceVariantCall)find("variant_call");
    godot.construct = (GDExtensionInterfaceVariantConstruct)find("variant_construct");
    godot.type = (GDExtensionInterfaceVariantGetType)find("variant_get_type");
    godot.indexed = (GDExtensionInterfaceVariantGetIndexed)find("variant_get_indexed");
    godot.keyed = (GDExtensionInterfaceVariantGetKeyed)find("variant_get_keyed");
    godot.from = (GDExtensionInterfaceGetVariantFromTypeConstructor)find("get_variant_from_type_constructor");
    godot.to = (GDExtensionInterfaceGetVariantToTypeConstructor)find("get_variant_to_type_constructor");
    godot.destructor = (GDExtensionInterfaceVariantGetPtrDestructor)find("variant_get_ptr_destructor");
    godot.string = (GDExtensionInterfaceStringNewWithUtf8CharsAndLen2)find("string_new_with_utf8_chars_and_len2");
    godot.utf8 = (GDExtensionInterfaceStringToUtf8Chars)find("string_to_utf8_chars");
    godot.name = (GDExtensionInterfaceStringNameNewWithLatin1Chars)find("string_name_new_with_latin1_chars");
    godot.bytes = (GDExtensionInterfacePackedByteArrayOperatorIndex)find("packed_byte_array_operator_index");
    godot.read_bytes = (GDExtensionInterfacePackedByteArrayOperatorIndexConst)find("packed_byte_array_operator_index_const");
}

typedef struct block {
    struct block *next;
    uint64_t data[];
} block;

/* As Godot does, it ends the game if there is no memory. */
void *arena_take(arena *a, size_t count, size_t size) {
    block *added = calloc(1, sizeof(block) + count * size);
    if (!added) abort();
    added->next = a->blocks;
    a->blocks = added;
    return added->data;
}

void arena_free(arena *a) {
    while (a->blocks) {
        block *first = a->blocks;
        a->blocks = first->next;
        free(first);
    }
}

text new_name(const char *name) {
    text made;
    godot.name(&made, name, false);
    return made;
}

void drop_name(text *name) {
    godot.destructor(GDEXTENSION_VARIANT_TYPE_STRING_NAME)(name);
}

static variant wrap(GDExtensionVariantType type, void *value) {
    variant v;
    godot.from(type)(&v, value);
    return v;
}

static bool unwrap(GDExtensionVariantType type, const variant *v, void *value) {
    if (type_of(v) != type) return false;
    godot.to(type)(value, (variant *)v);
    return true;
}

variant of_bool(bool value) {
    return wrap(GDEXTENSION_VARIANT_TYPE_BOOL, &(GDExtensionBool){value});
}

variant of_int(int64_t value) {
    return wrap(GDEXTENSION_VARIANT_TYPE_INT, &value);
}

variant of_float(double value) {
    return wrap(GDEXTENSION_VARIANT_TYPE_FLOAT, &value);
}

variant of_pointer(const void *pointer) {
    return of_int((intptr_t)pointer);
}

variant of_string(ambit_bytes utf8) {
    text string;
    godot.string(&string, utf8.size ? utf8.data : "", (GDExtensionInt)utf8.size);
    variant v = wrap(GDEXTENSION_VARIANT_TYPE_STRING, &string);
    godot.destructor(GDEXTENSION_VARIANT_TYPE_STRING)(&string);
    return v;
}

variant of_text(const char *utf8) {
    return of_string(ambit_str(utf8));
}

static variant construct(GDExtensionVariantType type, int32_t count, const GDExtensionConstVariantPtr *arguments) {
    variant v = NIL;
    godot.construct(type, &v, arguments, count, &(GDExtensionCallError){0});
    return v;
}

variant of_bytes(ambit_bytes data) {
    variant v = construct(GDEXTENSION_VARIANT_TYPE_PACKED_BYTE_ARRAY, 0, NULL);
    if (data.size == 0) return v;
    discard(CALL(&v, "resize", of_int((int64_t)data.size)));
    void *array[2];
    unwrap(GDEXTENSION_VARIANT_TYPE_PACKED_BYTE_ARRAY, &v, (void *)array);
    /* With no other owner, the array is written in place. */
    drop(&v);
    uint8_t *first = godot.bytes((void *)array, 0);
    if (first) memcpy(first, data.data, data.size);
    v = wrap(GDEXTENSION_VARIANT_TYPE_PACKED_BYTE_ARRAY, (void *)array);
    godot.destructor(GDEXTENSION_VARIANT_TYPE_PACKED_BYTE_ARRAY)((void *)array);
    return v;
}

variant of_point(ambit_point at) {
    /* Numbers need no dropping. Subtracting from 0 never gives -0. */
    variant x = of_float(at.x);
    variant y = of_float(at.z);
    variant z = of_float(0 - at.y);
    return construct(GDEXTENSION_VARIANT_TYPE_VECTOR3, 3, (GDExtensionConstVariantPtr[]){&x, &y, &z});
}

variant copy(const variant *v) {
    variant other;
    godot.copy(&other, v);
    return other;
}

void drop(variant *v) {
    godot.destroy(v);
    *v = NIL;
}

void hand_over(GDExtensionVariantPtr to, variant v) {
    godot.copy(to, &v);
    drop(&v);
}

void discard(variant v) {
    drop(&v);
}

variant call(const variant *target, const char *method, size_t count, variant *arguments) {
    GDExtensionConstVariantPtr pointers[MAX_ARGUMENTS];
    for (size_t i = 0; i < count; i++) pointers[i] = &arguments[i];
    text name = new_name(method);
    variant result = NIL;
    godot.call((variant *)target, &name, pointers, (GDExtensionInt)count, &result, &(GDExtensionCallError){0});
    drop_name(&name);
    for (size_t i = 0; i < count; i++) drop(&arguments[i]);
    return result;
}

void append(variant *list, variant item) {
    discard(CALL(list, "append", item));
}

variant of_list(size_t count, variant *items) {
    variant list = construct(GDEXTENSION_VARIANT_TYPE_ARRAY, 0, NULL);
    for (size_t i = 0; i < count; i++) append(&list, items[i]);
    return list;
}

GDExtensionVariantType type_of(const variant *v) {
    return godot.type(v);
}

bool to_bool(const variant *v) {
    GDExtensionBool value = false;
    unwrap(GDEXTENSION_VARIANT_TYPE_BOOL, v, &value);
    return value;
}

int64_t to_int(const variant *v) {
    int64_t value = 0;
    unwrap(GDEXTENSION_VARIANT_TYPE_INT, v, &value);
    return value;
}

double to_float(const variant *v) {
    double value = 0;
    return unwrap(GDEXTENSION_VARIANT_TYPE_FLOAT, v, &value) ? value : (double)to_int(v);
}

void *to_pointer(const variant *v) {
    return (void *)(intptr_t)to_int(v); // NOLINT(performance-no-int-to-ptr): GDScript holds pointers as integers.
}

ambit_point to_point(const variant *v) {
    return (ambit_point){take_float(item(v, 0)), 0 - take_float(item(v, 2)), take_float(item(v, 1))};
}

ambit_bytes to_bytes(arena *a, const variant *v) {
    void *value[2];
    size_t size = 0;
    char *data = "";
    if (unwrap(GDEXTENSION_VARIANT_TYPE_STRING, v, (void *)value)) {
        size = (size_t)godot.utf8((void *)value, NULL, 0);
        data = arena_take(a, size + 1, 1);
        godot.utf8((void *)value, data, (GDExtensionInt)size);
    } else if (unwrap(GDEXTENSION_VARIANT_TYPE_PACKED_BYTE_ARRAY, v, (void *)value)) {
        size = size_of(v);
        data = arena_take(a, size + 1, 1);
        if (size > 0) memcpy(data, godot.read_bytes((void *)value, 0), size);
    } else {
        return (ambit_bytes){data, 0};
    }
    godot.destructor(type_of(v))((void *)value);
    return (ambit_bytes){data, size};
}

const char *to_text(arena *a, const variant *v) {
    return to_bytes(a, v).data;
}

bool take_bool(variant v) {
    bool value = to_bool(&v);
    drop(&v);
    return value;
}

int64_t take_int(variant v) {
    int64_t value = to_int(&v);
    drop(&v);
    return value;
}

double take_float(variant v) {
    double value = to_float(&v);
    drop(&v);
    return value;
}

ambit_point take_point(variant v) {
    ambit_point value = to_point(&v);
    drop(&v);
    return value;
}

ambit_bytes take_bytes(arena *a, variant v) {
    ambit_bytes value = to_bytes(a, &v);
    drop(&v);
    return value;
}

const char *take_text(arena *a, variant v) {
    return take_bytes(a, v).data;
}

size_t size_of(const variant *list) {
    return (size_t)take_int(call(list, "size", 0, NULL));
}

variant item(const variant *list, size_t index) {
    variant found = NIL;
    godot.indexed(list, (GDExtensionInt)index, &found, &(GDExtensionBool){0}, &(GDExtensionBool){0});
    return found;
}

variant member(const variant *dictionary, const char *key) {
    variant name = of_text(key);
    variant found = NIL;
    godot.keyed(dictionary, &name, &found, &(GDExtensionBool){0});
    drop(&name);
    return found;
}
