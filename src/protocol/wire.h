/*
 * The payload of a message, being written or read. One function describes a structure for both
 * directions, so they cannot disagree; while writing, it changes nothing that it is given. A fault
 * is remembered, and one wire_check() at the end finds it. Numbers are LEB128, so word size and
 * padding do not matter.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/cursor.h"

/* A zeroed one is ready for writing. */
struct wire {
	struct buffer bytes;
	bool is_reading;
	struct cursor input;
	/* Receives what is read by reference. Without one, that points into @bytes. */
	struct arena *arena;
};

/* Drops what @wire held, takes @payload over and starts to read it. The arena stays. */
void wire_begin_reading(struct wire *wire, struct buffer *payload);

static inline void wire_free(struct wire *wire)
{
	buffer_free(&wire->bytes);
}

MUST_CHECK struct sonde_error *wire_check(const struct wire *wire);

/* What is read must meet @condition. Says whether all is well so far. */
bool wire_require(struct wire *wire, bool condition);

void wire_put(struct wire *wire, uint64_t number);
uint64_t wire_get(struct wire *wire);

/* Any integer, enum or bool. */
#define WIRE_NUMBER(wire, field)                           \
	do {                                               \
		if ((wire)->is_reading)                    \
			(field) = wire_get(wire);          \
		else                                       \
			wire_put(wire, (uint64_t)(field)); \
	} while (0)

/* A count of at most @limit items, each of which takes a byte or more. 0 after a fault. */
size_t wire_count(struct wire *wire, size_t count, size_t limit);

/* The vector's count. Reading makes that many zeroed items, which the caller then goes through. */
#define WIRE_VEC(wire, vec, limit)                                                      \
	do {                                                                            \
		size_t count_ = wire_count(wire, (vec)->count, limit);                  \
		if ((wire)->is_reading)                                                 \
			(wire)->bytes.failed |= error_discard(vec_resize(vec, count_)); \
	} while (0)

/* Bytes by reference, with their size. What is read is followed by a terminator. */
void wire_bytes(struct wire *wire, const void **bytes, size_t *size_bytes);
void wire_put_bytes(struct wire *wire, const void *bytes, size_t size_bytes);

/* Bytes in place. Zeros at their end are not sent, so a structure may grow. */
void wire_struct(struct wire *wire, void *bytes, size_t size_bytes);

/* Never null. */
void wire_string(struct wire *wire, const char **string);
void wire_optional_string(struct wire *wire, const char **string);
void wire_strings(struct wire *wire, string_vec *strings);

/* @error may be null. One that is read is the caller's. */
void wire_error(struct wire *wire, struct sonde_error **error);
