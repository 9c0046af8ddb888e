/*
 * Protocol buffers' wire format, written straight into a buffer, for messages that come by the
 * million. Running out of memory is remembered by the buffer.
 */
#pragma once

#include "base/buffer.h"

void protobuf_varint(struct buffer *out, unsigned int field, uint64_t value);
/* A repeated field of those. */
void protobuf_packed(struct buffer *out, unsigned int field, const uint32_t *values, size_t count);
void protobuf_fixed64(struct buffer *out, unsigned int field, uint64_t value);
/* Always valid UTF-8, as by text_write(). */
void protobuf_string(struct buffer *out, unsigned int field, const char *text);

/* Opens a message inside the current one. Pass the result to protobuf_end(). */
size_t protobuf_begin(struct buffer *out, unsigned int field);
void protobuf_end(struct buffer *out, size_t start);
