/* Reading JSON. Every accessor takes null or the wrong type, and then yields null or 0. */
#pragma once

#include <jansson.h>

#include "base/dynlib.h"

#define JANSSON_FUNCTIONS(X)      \
	X(json_loadb)             \
	X(json_delete)            \
	X(json_object_get)        \
	X(json_object_iter)       \
	X(json_object_iter_next)  \
	X(json_object_iter_key)   \
	X(json_object_iter_value) \
	X(json_array_size) X(json_array_get) X(json_string_value) X(json_number_value)

DECLARE_DYNLIB(jansson, JANSSON_FUNCTIONS)

/* Every number is read as a double. Bad syntax is a FORMAT error that names the line. */
MUST_CHECK struct sonde_error *document_read(const char *path, json_t **document);

void document_free(json_t *document);
DEFINE_CLEANUP(json_t, document_free)

static inline json_t *document_member(const json_t *object, const char *key)
{
	return jansson.json_object_get(object, key);
}

static inline const char *document_text(const json_t *object, const char *key)
{
	return jansson.json_string_value(document_member(object, key));
}

struct document_item {
	size_t index;
	const json_t *value;
};

#define document_for_each_item(item, array)     \
	for (struct document_item item = { 0 }; \
	     (item.value = jansson.json_array_get(array, item.index)); item.index++)

/* @member is for document_key() and document_value(). */
#define document_for_each_member(member, object)                      \
	for (void *member = jansson.json_object_iter(object); member; \
	     member = jansson.json_object_iter_next(object, member))

static inline const char *document_key(void *member)
{
	return jansson.json_object_iter_key(member);
}

static inline const json_t *document_value(void *member)
{
	return jansson.json_object_iter_value(member);
}
