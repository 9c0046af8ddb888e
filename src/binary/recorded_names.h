/*
 * The function names that a recording carries, so that it needs no other file to be read.
 *
 * They are facts called FACT_NAMES. The first line of each says whose names they are: a key of the
 * store, or "kernel". The rest are as in a saved perf map, with numbers in hexadecimal:
 *
 *	START SIZE NAME			a function, at the binary's own address; the kernel's as it
 *ran #unnamed START SIZE -		a function that has an unwind range and no symbol #segment
 *OFFSET SIZE ADDRESS -	where this part of the file is loaded
 */
#pragma once

#include "binary/binary.h"

/* The first line of the facts for @binary. */
const char *recorded_names_key(const struct binary *binary, char key[STORE_KEY_TEXT_BYTES]);

void recorded_names_format_segments(struct buffer *lines, const struct elf_file *file);

/* @start stands for the symbol's own. */
void recorded_names_format(struct buffer *lines, const struct symbol *symbol, uint64_t start);

/* Appends as many facts as @lines take, and empties that. */
void recorded_names_build(struct buffer *records, const char *key, struct buffer *lines);
