#include "perfdata/deferred.h"

#include <byteswap.h>

#include "perfdata/build.h"

enum {
	RECORD_DEFERRED_CHAIN = 22,
	/* How far apart in a recording a sample and its chain may lie. */
	REACH_BYTES = 64 << 20,
};

DEFINE_MAP(chain_map, uint64_t, struct words, hash_u64, equal_u64)

struct chains {
	struct chain_map by_cookie;
	struct arena arena;
};

struct chain_joiner {
	/* Each is a struct record and then its bytes, aligned. Those before @head have left. */
	struct buffer queue;
	size_t head;
	/* Rings are drained one by one, so a chain may also come before its samples. */
	struct chains newer, older;
	size_t newer_span_bytes;
	struct buffer joined;
};

struct sonde_error *chain_joiner_new(struct chain_joiner **joiner)
{
	*joiner = calloc(1, sizeof(**joiner));
	return *joiner ? NULL : error_no_memory();
}

static void chains_free(struct chains *chains)
{
	chain_map_free(&chains->by_cookie);
	arena_free(&chains->arena);
}

void chain_joiner_free(struct chain_joiner *joiner)
{
	buffer_free(&joiner->queue);
	chains_free(&joiner->newer);
	chains_free(&joiner->older);
	buffer_free(&joiner->joined);
	free(joiner);
}

static struct sonde_error *keep_chain(struct chains *chains, const struct record *record)
{
	struct cursor body = record_body(record);
	uint64_t cookie = cursor_u64(&body), count = cursor_u64(&body);
	const void *addresses = cursor_array(&body, count, sizeof(uint64_t));

	TRY(cursor_check(&body, "a deferred call chain"));
	if (!count)
		return NULL;
	addresses = arena_copy(&chains->arena, addresses, count * sizeof(uint64_t));
	if (!addresses)
		return error_no_memory();
	return chain_map_set(&chains->by_cookie, cookie,
			     (struct words){ addresses, count, record->swap });
}

struct sonde_error *chain_joiner_push(struct chain_joiner *joiner, const struct record *record)
{
	struct buffer *queue = &joiner->queue;

	joiner->newer_span_bytes += record->size_bytes;
	if (joiner->newer_span_bytes > 2 * (size_t)REACH_BYTES) {
		chains_free(&joiner->older);
		joiner->older = TAKE(joiner->newer);
		joiner->newer_span_bytes = 0;
	}
	if (record->type == RECORD_DEFERRED_CHAIN)
		return keep_chain(&joiner->newer, record);
	if (joiner->head > queue->bytes.count / 2)
		TRY(vec_splice(&queue->bytes, 0, TAKE(joiner->head), queue->bytes.items, 0));
	buffer_append(queue, record, sizeof(*record));
	buffer_append(queue, record->bytes, record->size_bytes);
	buffer_align(queue, sizeof(uint64_t));
	return buffer_check(queue);
}

static const struct words *find_chain(const struct chain_joiner *joiner, const struct words *start)
{
	uint64_t cookie = words_at(start, start->count - 1);

	return chain_map_find(&joiner->newer.by_cookie, cookie)
		       ?: chain_map_find(&joiner->older.by_cookie, cookie);
}

static void append_word(struct buffer *out, uint64_t word, bool swap)
{
	build_u64(out, swap ? bswap_64(word) : word);
}

static struct sonde_error *join(struct buffer *out, const struct words *start,
				const struct words *user, struct record *record)
{
	const uint8_t *rest = start->bytes + start->count * sizeof(uint64_t);
	size_t kernel_count = start->count - 2;
	size_t size_bytes = record->size_bytes + (user->count - 1) * sizeof(uint64_t);
	uint16_t stated_bytes = record->swap ? bswap_16(size_bytes) : size_bytes;

	if (size_bytes > UINT16_MAX)
		return NULL;
	buffer_clear(out);
	buffer_append(out, record->bytes, start->bytes - sizeof(uint64_t) - record->bytes);
	append_word(out, kernel_count + 1 + user->count, record->swap);
	buffer_append(out, start->bytes, kernel_count * sizeof(uint64_t));
	append_word(out, PERF_CONTEXT_USER, record->swap);
	buffer_append(out, user->bytes, user->count * sizeof(uint64_t));
	buffer_append(out, rest, record->bytes + record->size_bytes - rest);
	TRY(buffer_check(out));
	memcpy(out->bytes.items + offsetof(struct perf_event_header, size), &stated_bytes,
	       sizeof(stated_bytes));
	record->bytes = (const uint8_t *)out->bytes.items;
	record->size_bytes = size_bytes;
	return NULL;
}

struct sonde_error *chain_joiner_pop(struct chain_joiner *joiner, const struct meta *meta,
				     bool is_over, struct record *record)
{
	size_t held_bytes = joiner->queue.bytes.count - joiner->head;
	struct sample sample = { 0 };

	record->bytes = NULL;
	if (!held_bytes)
		return NULL;

	const struct record *held = (const void *)(joiner->queue.bytes.items + joiner->head);
	struct record first = *held;

	first.bytes = (const uint8_t *)(held + 1);
	/* A damaged sample is reported by whoever reads it next. */
	bool is_deferred = first.type == PERF_RECORD_SAMPLE &&
			   !error_discard(record_decode_sample(meta, &first, &sample)) &&
			   chain_is_deferred(&sample.call_chain);
	const struct words *user = is_deferred ? find_chain(joiner, &sample.call_chain) : NULL;

	if (is_deferred && !user && !is_over && held_bytes < REACH_BYTES)
		return NULL;
	joiner->head += ALIGN_UP(sizeof(first) + first.size_bytes, sizeof(uint64_t));
	*record = first;
	return user ? join(&joiner->joined, &sample.call_chain, user, record) : NULL;
}
