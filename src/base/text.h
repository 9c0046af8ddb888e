/*
 * Names come from other programs and may hold any bytes. These functions keep them text: what they
 * write is valid UTF-8 with no control characters, and a byte that is neither appears as \xNN.
 */
#pragma once

#include <stdio.h>

#include "base/macros.h"

/* The length of the printable character at @text, or 0 at the end, a control or invalid UTF-8. */
size_t text_printable_length(const char *text);

/* For one ASCII character, what to write in its place; null to keep it. */
typedef const char *text_replacement(char character);

/* @replace, which may be null, is asked first, so it can also spell out control characters. */
void text_write_replacing(FILE *stream, const char *text, text_replacement *replace);

/* For terminals and plain text. */
void text_write(FILE *stream, const char *text);

/* How many terminal columns text_write() fills. */
size_t text_width(const char *text);

/* How many bytes of @text fit in @columns, without cutting a character. */
size_t text_prefix_fitting(const char *text, size_t columns);

/*
 * The number of single-character edits between two words, ignoring case, for suggesting what a
 * misspelt one was meant to be. Only the first 255 bytes of each count.
 */
size_t text_distance(const char *a, const char *b);

static inline bool text_starts_with(const char *text, const char *prefix)
{
	return __builtin_strncmp(text, prefix, __builtin_strlen(prefix)) == 0;
}

/* The size of the byte order mark that some editors put at the start of a file, or 0. */
static inline size_t text_mark_bytes(const char *text)
{
	return text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
}

bool text_ends_with(const char *text, const char *suffix);
