/* Godot's Variant, from C. A function that returns one gives it away, and the caller drops it or passes it on. */
#ifndef AMBIT_GODOT_VARIANT_H
#define AMBIT_GODOT_VARIANT_H

#include <ambit.h>
#include <gdextension_interface.h>

/* It is large enough for a Godot that is built with doubles. Zeros are null. */
typedef struct variant {
    uint64_t opaque[5];
} variant;

/* A String or a StringName. */
typedef struct text {
    void *opaque;
} text;

/* Memory that is freed all at once. Start from zeros. */
typedef struct arena {
    struct block *blocks;
} arena;

void *arena_take(arena *a, size_t count, size_t size);
void arena_free(arena *a);

void load_variants(GDExtensionInterfaceGetProcAddress find);

text new_name(const char *name);
void drop_name(text *name);

#define NIL ((variant){{0}})
variant of_bool(bool value);
variant of_int(int64_t value);
variant of_float(double value);
variant of_string(ambit_bytes utf8);
variant of_text(const char *utf8);
variant of_bytes(ambit_bytes data);
variant of_pointer(const void *pointer);
/* A Vector3 in Godot's axes, where y is up. */
variant of_point(ambit_point at);
variant copy(const variant *v);
void drop(variant *v);
/* Moves a variant into one of Godot's own that is null, and may be smaller than ours. */
void hand_over(GDExtensionVariantPtr to, variant v);

/* These take over their items and arguments. */
variant of_list(size_t count, variant *items);
void append(variant *list, variant item);
variant call(const variant *target, const char *method, size_t count, variant *arguments);
#define VARIANTS(...) sizeof((variant[]){__VA_ARGS__}) / sizeof(variant), ((variant[]){__VA_ARGS__})
#define LIST(...) of_list(VARIANTS(__VA_ARGS__))
#define CALL(target, method, ...) call(target, method, VARIANTS(__VA_ARGS__))

/* A variant of another type reads as zero or empty. */
GDExtensionVariantType type_of(const variant *v);
bool to_bool(const variant *v);
int64_t to_int(const variant *v);
double to_float(const variant *v);
void *to_pointer(const variant *v);
ambit_point to_point(const variant *v);
/* Reads a String as UTF-8, or a PackedByteArray. A zero byte follows. */
ambit_bytes to_bytes(arena *a, const variant *v);
const char *to_text(arena *a, const variant *v);

/* These read a variant and drop it. */
bool take_bool(variant v);
int64_t take_int(variant v);
double take_float(variant v);
ambit_point take_point(variant v);
ambit_bytes take_bytes(arena *a, variant v);
const char *take_text(arena *a, variant v);
void discard(variant v);

size_t size_of(const variant *list);
variant item(const variant *list, size_t index);
/* Null if the dictionary has no such key. */
variant member(const variant *dictionary, const char *key);

#endif
