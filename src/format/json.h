/*
 * A streaming JSON writer whose output is always valid UTF-8. Every function takes the member's
 * @key, which is null inside an array and at the top. Write errors stay on the stream.
 */
#pragma once

#include <stdio.h>

#include "base/macros.h"

struct json {
	FILE *stream;
	/*
	 * No line breaks, for JSON that only a program reads. Otherwise each object starts a line.
	 */
	bool compact;

	unsigned int depth;
	bool needs_comma;
};

/* Opens the top object of one of sonde's own documents, with its version. */
struct json json_begin_document(FILE *stream);

void json_begin_object(struct json *json, const char *key);
/* Closing the top object ends the line. */
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

/* A null @value is written as null. */
void json_string(struct json *json, const char *key, const char *value);
void json_u64(struct json *json, const char *key, uint64_t value);
void json_i64(struct json *json, const char *key, int64_t value);
/* Infinities and NaN are written as null. */
void json_double(struct json *json, const char *key, double value);
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);
/* As a string, because a reader's doubles cannot hold 64 bits. */
void json_address(struct json *json, const char *key, uint64_t address);
