#include "remote/remote_machine.h"

#include "binary/probe_sites.h"
#include "event/pmu.h"
#include "event/probe.h"
#include "remote/program_file.h"

enum {
	MAX_EARLY_PMUS = 1024,
	MAX_EARLY_BYTES = 4096,
	/* The answer to so many fits in a frame. */
	MAX_EARLY_BATCH = 3072
};

static struct remote_machine *remote_of(const struct machine *machine)
{
	return (struct remote_machine *)machine->context;
}

static struct sonde_error *ask(const struct machine *machine, enum message_type type,
			       struct wire *wire)
{
	return connection_call(remote_of(machine)->connection, LANE_QUERY, type, wire);
}

static struct sonde_error *ask_for_files(const struct machine *machine, string_vec paths,
					 size_t limit_bytes, struct wire *wire)
{
	wire_strings(wire, &paths);
	wire_put(wire, limit_bytes);
	return ask(machine, ASK_READ_PATHS, wire);
}

static void take_file(struct wire *wire, size_t limit_bytes, struct early_file *file)
{
	wire_bytes(wire, &file->bytes, &file->size_bytes);
	wire_error(wire, &file->error);
	if (!wire_require(wire, file->size_bytes <= limit_bytes))
		file->size_bytes = 0;
	file->error = error_first(wire_check(wire), file->error);
}

/* An early answer serves once, and only if the asker's limit would have given the same. */
static bool take_early_file(struct remote_machine *remote, size_t limit_bytes,
			    struct early_file *file)
{
	vec_for_each (early, &remote->early_files) {
		if (early->path && strcmp(early->path, file->path) == 0 &&
		    early->size_bytes < MIN(limit_bytes, MAX_EARLY_BYTES)) {
			*file = TAKE(*early);
			return true;
		}
	}
	return false;
}

static struct sonde_error *remote_read(const struct machine *machine, const char *path,
				       size_t limit_bytes, struct buffer *content)
{
	CLEANUP(wire_free) struct wire wire = { 0 };
	struct early_file file = { path };

	if (!take_early_file(remote_of(machine), limit_bytes, &file)) {
		TRY(ask_for_files(machine, (string_vec){ &path, 1 }, limit_bytes, &wire));
		take_file(&wire, limit_bytes, &file);
	}
	buffer_append(content, file.bytes, file.size_bytes);
	return error_first(buffer_check(content), file.error);
}

static struct sonde_error *read_batch_early(const struct machine *machine, string_vec paths)
{
	struct remote_machine *remote = remote_of(machine);
	CLEANUP(wire_free) struct wire wire = { .arena = &remote->arena };

	TRY(ask_for_files(machine, paths, MAX_EARLY_BYTES, &wire));
	vec_for_each (path, &paths) {
		struct early_file file = { arena_strdup(&remote->arena, *path) };

		TRY(file.path ? vec_push(&remote->early_files, file) : error_no_memory());
		take_file(&wire, MAX_EARLY_BYTES, vec_last(&remote->early_files));
	}
	return NULL;
}

static struct sonde_error *remote_read_ahead(const struct machine *machine, const string_vec *paths)
{
	/* Or else waiting for a process would pile up answers. */
	remote_machine_free(remote_of(machine));
	for (size_t done = 0; done < paths->count; done += MAX_EARLY_BATCH)
		TRY(read_batch_early(machine, (string_vec){ paths->items + done,
							    MIN(paths->count - done,
								(size_t)MAX_EARLY_BATCH) }));
	return NULL;
}

/* Whoever lists the PMUs goes on to read these files of each, and a server has a hundred PMUs. */
static struct sonde_error *read_pmus_early(const struct machine *machine, const string_vec *pmus)
{
	static const char *const files[] = { "type", "cpus", "cpumask" };
	CLEANUP(arena_free) struct arena arena = { 0 };
	CLEANUP(vec_free) string_vec paths = { 0 };

	for (size_t i = 0; i < MIN(pmus->count, MAX_EARLY_PMUS) * ARRAY_SIZE(files); i++) {
		const char *path = arena_printf(&arena, PMU_FOLDER "/%s/%s",
						pmus->items[i / ARRAY_SIZE(files)],
						files[i % ARRAY_SIZE(files)]);

		TRY(path ? vec_push(&paths, path) : error_no_memory());
	}
	return remote_read_ahead(machine, &paths);
}

static struct sonde_error *remote_list(const struct machine *machine, const char *path,
				       struct arena *arena, string_vec *names)
{
	CLEANUP(wire_free) struct wire wire = { .arena = arena };
	CLEANUP(vec_free) string_vec found = { 0 };

	wire_string(&wire, &path);
	TRY(ask(machine, ASK_LIST_PATH, &wire));
	wire_strings(&wire, &found);
	TRY(wire_check(&wire));
	if (strcmp(path, PMU_FOLDER) == 0)
		TRY(read_pmus_early(machine, &found));
	return vec_append(names, found.items, found.count);
}

static struct sonde_error *remote_probe(const struct machine *machine,
					const struct perf_event_attr *attr, int cpu, int *errnum)
{
	CLEANUP(wire_free) struct wire wire = { 0 };

	wire_struct(&wire, (struct perf_event_attr *)attr, sizeof(*attr));
	wire_put(&wire, cpu);
	TRY(ask(machine, ASK_PROBE, &wire));
	*errnum = wire_get(&wire);
	return wire_check(&wire);
}

static struct sonde_error *remote_identify(const struct machine *machine,
					   struct machine_identity *identity)
{
	CLEANUP(wire_free) struct wire wire = { 0 };

	*identity = (struct machine_identity){ 0 };
	TRY(ask(machine, ASK_IDENTITY, &wire));
	wire_identity(&wire, identity);
	return wire_check(&wire);
}

static struct sonde_error *remote_search_program(const struct machine *machine,
						 struct probe_search *search)
{
	CLEANUP(closep) int fd = -1;
	uint64_t device;

	TRY(program_file_fetch(remote_of(machine)->connection, search->path, &device,
			       &search->inode, &fd));
	return probe_sites_find(fd, search);
}

struct machine remote_machine_use(struct remote_machine *remote)
{
	return (struct machine){
		.read = remote_read,
		.list = remote_list,
		.probe = remote_probe,
		.identify = remote_identify,
		.search_program = remote_search_program,
		.context = remote,
		.read_ahead = remote_read_ahead,
	};
}

void remote_machine_free(struct remote_machine *remote)
{
	vec_for_each (file, &remote->early_files)
		sonde_error_free(file->error);
	vec_free(&remote->early_files);
	arena_free(&remote->arena);
}
