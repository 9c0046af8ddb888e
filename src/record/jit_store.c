#include "record/jit_store.h"

#include <inttypes.h>

static struct sonde_error *save(struct jit_sink *sink, const struct jit_file *file)
{
	const struct jit_store *names = container_of(sink, struct jit_store, sink);
	bool is_map = file->kind == JIT_FILE_MAP;
	struct store_key key = (is_map ? store_key_jit_map
				       : store_key_jit_dump)(names->recording_id, file->pid, 0);
	char label[32];

	snprintf(label, sizeof(label),
		 is_map ? "/tmp/perf-%" PRIu32 ".map" : "jit-%" PRIu32 ".dump", file->pid);
	return store_put_file(names->store, &key, label, file->fd);
}

struct jit_sink *jit_store_init(struct jit_store *names, struct store *store, uint64_t recording_id)
{
	*names = (struct jit_store){ { save }, store, recording_id };
	return store ? &names->sink : NULL;
}
