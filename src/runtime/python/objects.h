/* Reading CPython's objects. */
#pragma once

#include "base/buffer.h"
#include "runtime/python/layout.h"

/* Where those of a str lie, with the null at their end, and what they were. */
struct python_characters {
	uint64_t address, size_bytes, hash;
};

/* Appends a str as UTF-8. False if it is no such object. */
bool python_read_string(const struct python_layout *layout, struct memory *memory, uint64_t string,
			struct buffer *text, struct python_characters *characters);

bool python_read_bytes(const struct python_layout *layout, struct memory *memory, uint64_t bytes,
		       struct buffer *content);

/*
 * Appends the first of @frame's globals, which in a module is __name__. False if that is no str.
 */
bool python_read_module_name(const struct python_layout *layout, pid_t pid, uint64_t frame,
			     struct buffer *name);

/*
 * To 3.10 only a function has the qualified name, and a frame does not know its function. If @frame
 * runs a method, its first argument leads there. Returns that str, or 0.
 */
uint64_t python_find_method_name(const struct python_layout *layout, pid_t pid, uint64_t frame);
