#include "trace/live_code.h"

#include "base/file.h"
#include "binary/binary.h"
#include "capture/running.h"
#include "perfdata/framing.h"
#include "store/store.h"

enum {
	MAX_MAPS_BYTES = 256 << 20
};

DEFINE_MAP(digest_map, uint64_t, uint64_t, hash_u64, equal_u64)

struct live_code {
	struct notes *notes;
	struct meta meta;
	struct store *store;
	struct binary_set *binaries;
	struct replay *replay;
	uint64_t position;
	/* For each process, a hash of the executable mappings that it was last described with. */
	struct digest_map digests;
	struct buffer scratch;
};

struct sonde_error *live_code_new(struct notes *notes, struct live_code **result)
{
	CLEANUP(live_code_freep) struct live_code *code = calloc(1, sizeof(*code));

	if (!code)
		return error_no_memory();
	code->notes = notes;
	notes_demote(notes, store_open(NULL, 0, &code->store));
	TRY(meta_add_event(&code->meta, &(struct perf_event_attr){ 0 }, NULL));
	TRY(binary_set_new(
		&(struct binary_options){ .store = code->store, .notes = notes, .live = true },
		&code->binaries));
	TRY(replay_new(&code->meta, code->binaries, &code->replay));
	*result = TAKE(code);
	return NULL;
}

void live_code_free(struct live_code *code)
{
	replay_free(code->replay);
	binary_set_freep(&code->binaries);
	store_closep(&code->store);
	meta_free(&code->meta);
	digest_map_free(&code->digests);
	buffer_free(&code->scratch);
	free(code);
}

/* Each line starts "START-END rwxp". */
static uint64_t digest_code_lines(const char *maps)
{
	uint64_t digest = 0;

	for (const char *end; (end = strchr(maps, '\n')); maps = end + 1) {
		const char *space = memchr(maps, ' ', end - maps);

		if (space && end - space > 3 && space[3] == 'x')
			digest = hash_combine(digest, hash_bytes(maps, end - maps));
	}
	return digest;
}

static struct sonde_error *describe(struct live_code *code, int32_t pid)
{
	struct builder builder = { &code->scratch, &code->meta.events.items[0].attr };
	struct record record;

	buffer_clear(&code->scratch);
	TRY(running_describe_process(&builder, pid, false, code->notes));

	struct cursor records = cursor_over(code->scratch.bytes.items, code->scratch.bytes.count);
	while (framing_next(&records, &record) == FRAMING_WHOLE)
		TRY(replay_apply(code->replay, &record,
				 (struct moment){ .position = code->position++ }));
	return NULL;
}

struct sonde_error *live_code_refresh(struct live_code *code, int32_t pid, int32_t tid)
{
	struct digest_map_entry *known;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/maps", tid);
	buffer_clear(&code->scratch);
	/* A process that is being killed keeps what it had. */
	if (error_discard(file_read(path, MAX_MAPS_BYTES, &code->scratch)))
		return NULL;

	uint64_t digest = digest_code_lines(buffer_string(&code->scratch));
	TRY(digest_map_insert(&code->digests, pid, &known, NULL));
	if (!digest || digest == known->value)
		return NULL;
	known->value = digest;
	return describe(code, pid);
}

struct task live_code_task(const struct live_code *code, int32_t pid, int32_t tid)
{
	return replay_task(code->replay, pid, tid, MOMENT_LATEST);
}
