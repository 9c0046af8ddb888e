/*
 * The objects on V8's heap. Any pointer to one may be out of date, so each is checked by its type.
 */
#pragma once

#include "base/map.h"
#include "os/memory.h"
#include "runtime/v8/layout.h"

enum {
	V8_WORD_BYTES = 8,
	/* An array has its map, its length and then its items. */
	V8_ARRAY_LENGTH = 8,
	V8_ARRAY_ITEMS = 16,
	/* Of the value of a small integer, within its word. */
	V8_INTEGER_OFFSET = 4,
	V8_NO_TYPE = UINT16_MAX + 1,
};

struct v8_heap {
	const struct v8_layout *layout;
	pid_t pid;
	/* By the address of a map. Those that matter here never move. */
	struct index_map types;
};

/* The start of an object, which holds all the fields that are needed of most. */
struct v8_object {
	uint64_t address;
	/* V8_NO_TYPE if there is no object. */
	uint32_t type;
	uint8_t bytes[14 * V8_WORD_BYTES];
};

/* Four bytes that are likely to change if another object takes the place of theirs. */
struct v8_witness {
	uint64_t address;
	uint32_t value;
};

/* A word is a pointer to an object, or else a small integer. */
static inline bool v8_is_pointer(uint64_t word)
{
	return word & 1;
}

static inline bool v8_is_integer(uint64_t word)
{
	return !(uint32_t)word;
}

static inline int32_t v8_integer(uint64_t word)
{
	return (int32_t)(word >> 32);
}

/* The second bit makes a pointer weak. */
static inline uint64_t v8_address(uint64_t pointer)
{
	return pointer & ~UINT64_C(3);
}

void v8_heap_free(struct v8_heap *heap);

/* Of the objects that start with the word @map. */
uint32_t v8_type_of_map(struct v8_heap *heap, uint64_t map);

struct v8_object v8_read(struct v8_heap *heap, uint64_t pointer);

static inline bool v8_is(const struct v8_heap *heap, const struct v8_object *object,
			 enum v8_constant type)
{
	return object->type == heap->layout->at[type];
}

/* The word at @offset, or 0. */
uint64_t v8_field(const struct v8_heap *heap, const struct v8_object *object, uint64_t offset);

static inline struct v8_witness v8_witness_at(const struct v8_heap *heap,
					      const struct v8_object *object, uint64_t offset)
{
	return (struct v8_witness){ object->address + offset, v8_field(heap, object, offset) };
}

/* The item at @index, or 0. */
uint64_t v8_item(const struct v8_heap *heap, const struct v8_object *array, uint64_t index);

/* These two replace the content of @bytes. */
bool v8_read_range(const struct v8_heap *heap, uint64_t address, uint64_t size_bytes,
		   struct buffer *bytes);
bool v8_read_byte_array(struct v8_heap *heap, uint64_t pointer, struct buffer *bytes);

/* 0 unless it is a string. */
uint32_t v8_string_length(const struct v8_object *string);

/* Appends at most @limit characters of a string as UTF-8. */
bool v8_read_text(struct v8_heap *heap, const struct v8_object *string, uint32_t limit,
		  struct buffer *text);

/* Appends a byte for each character. Line breaks and ASCII stay what they are. */
bool v8_read_source(struct v8_heap *heap, const struct v8_object *string, struct buffer *source);
