/* Finding the names of a process's JIT code: in the store, the recording, or its own files. */
#include <errno.h>

#include "base/file.h"
#include "binary/internal.h"
#include "os/jit_file.h"
#include "os/process.h"

/* Only the PID ties such a file to a recording, and PIDs are used again. */
static void warn_if_doubtful(const struct binary_options *options, int fd, const char *path)
{
	struct statx status;

	if (recorded_elsewhere(options))
		notes_warn(options->notes,
			   "names from %s may be wrong: the recording is from another machine",
			   path);
	else if (options->ended_realtime_ns &&
		 statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) == 0 &&
		 status.stx_mask & STATX_BTIME &&
		 status.stx_btime.tv_sec * NS_PER_SECOND > options->ended_realtime_ns)
		notes_warn(options->notes,
			   "names from %s may be wrong: it was made after the recording", path);
}

/*
 * Once the process is gone, nothing says whose it was. A file from before the recording would have
 * been taken by a recorder of sonde's, had it been the process's.
 */
static struct jit_author find_author(const struct binary *binary)
{
	const struct binary_options *options = binary_get_options(binary);
	struct jit_author running;

	if (!recorded_elsewhere(options) && jit_author_identify(binary->key.pid, &running) &&
	    (options->live || running.started_ns <= options->ended_realtime_ns))
		return running;
	return (struct jit_author){ geteuid(),
				    options->recording_id ? options->started_realtime_ns : 0 };
}

/* These return -1 if there is no such file. */
static int open_own(const struct binary *binary, const char *path)
{
	const struct binary_options *options = binary_get_options(binary);
	struct jit_author author = find_author(binary);
	int fd = -1;
	struct sonde_error *refusal = jit_file_open((struct path_request){ path }, &author, &fd);

	if (refusal)
		notes_demote(
			options->notes,
			error_advise(
				error_wrap(refusal, "not using %s", path),
				"if you trust it, copy it to a folder and give that to --symfs"));
	if (fd >= 0)
		warn_if_doubtful(options, fd, path);
	return fd;
}

static int open_below(const char *folder, const char *path)
{
	char whole[PATH_MAX + 1];
	struct stat status;
	int fd = -1;

	snprintf(whole, sizeof(whole), "%s/%s", folder, path);
	error_discard(path_open_regular(&(struct path_request){ whole }, &fd, &status));
	return fd;
}

static int open_names(struct binary *binary, const struct store_key *saved, const char *path)
{
	const struct binary_options *options = binary_get_options(binary);
	int fd = store_get(options->store, saved);

	if (fd < 0 && options->symfs)
		fd = open_below(options->symfs, path);
	if (fd < 0 && options->symfs)
		fd = open_below(options->symfs, path_last_part(path));
	binary->jit.is_whole &= fd >= 0;
	if (fd < 0 && !(options->is_finished && binary->jit.has_recorded))
		fd = open_own(binary, path);
	return fd;
}

static struct sonde_error *read_dump(struct binary *binary, int fd)
{
	struct jit_source *jit = &binary->jit;
	struct stat status;

	if (fstat(fd, &status) != 0)
		return error_os(errno, "cannot read %s", jit->dump_path);
	TRY(mapped_file_open(&jit->dump, fd, status.st_size, jit->dump_path));
	TRY_WRAP(jit_table_add_dump(&jit->table, cursor_over(jit->dump.bytes, jit->dump.size_bytes),
				    binary_get_options(binary)->monotonic_times),
		 "%s", jit->dump_path);
	return NULL;
}

/* Reads what has not been read before. */
static struct sonde_error *read_map(struct binary *binary, int fd)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	TRY(jit_map_read(fd, binary->key.path, binary_get_options(binary)->live,
			 &binary->jit.read_bytes, &text));
	return text.bytes.count
		       ? jit_table_add_map(&binary->jit.table, text.bytes.items, text.bytes.count)
		       : NULL;
}

static struct sonde_error *read_recorded(struct binary *binary)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	while (!binary->jit.is_whole && recorded_names_next(binary, &text))
		if (text.bytes.count)
			TRY(jit_table_add_map(&binary->jit.table, text.bytes.items,
					      text.bytes.count));
	return buffer_check(&text);
}

typedef struct sonde_error *name_reader(struct binary *binary, int fd);

/* Only a file that names something goes into a pack. */
static struct sonde_error *read_file(struct binary *binary, struct store_key saved,
				     const char *path, name_reader *read)
{
	CLEANUP(closep) int fd = open_names(binary, &saved, path);
	size_t count = binary->jit.table.codes.count;
	struct sonde_error *error = fd >= 0 ? read(binary, fd) : NULL;

	if (binary->jit.table.codes.count > count)
		file_set_add(binary_get_options(binary)->files_used, &saved, fd);
	return error;
}

static struct sonde_error *read_names(struct binary *binary)
{
	const struct binary_options *options = binary_get_options(binary);
	CLEANUP(buffer_free) struct buffer first = { 0 };
	struct jit_source *jit = &binary->jit;
	uint64_t id = options->recording_id;
	uint32_t pid = binary->key.pid;

	/* A PID is used again many times within a folder, so any other file may be another's. */
	if (options->part.file)
		return read_recorded(binary);
	jit->has_recorded = recorded_names_next(binary, &first);
	binary->recorded.next_fact = 0;
	jit->is_whole = true;
	if (jit->dump_path)
		notes_demote(options->notes, read_file(binary, store_key_jit_dump(id, pid, 0),
						       jit->dump_path, read_dump));
	/* Either may lack what the other has: .NET leaves its jitdump unfinished. */
	TRY(read_file(binary, store_key_jit_map(id, pid, 0), binary->key.path, read_map));
	return read_recorded(binary);
}

struct sonde_error *jit_load(struct binary *binary)
{
	LOCK_SCOPE(&binary->lock);
	struct sonde_error *error = read_names(binary);

	return error_first(error, jit_table_seal(&binary->jit.table));
}

static struct sonde_error *read_live_map(struct binary *binary)
{
	struct stat status;

	if (stat(binary->key.path, &status) != 0 || status.st_size == binary->jit.seen_bytes)
		return NULL;
	binary->jit.seen_bytes = status.st_size;

	CLEANUP(closep) int fd = open_own(binary, binary->key.path);

	return fd >= 0 ? read_map(binary, fd) : NULL;
}

/* A process that runs keeps adding names, and so does a recording in a pipe. */
static struct sonde_error *catch_up(struct binary *binary)
{
	size_t count = binary->jit.table.codes.count;
	struct sonde_error *error =
		binary_get_options(binary)->live ? read_live_map(binary) : read_recorded(binary);

	if (binary->jit.table.codes.count == count)
		return error;
	return error_first(error, jit_table_seal(&binary->jit.table));
}

const struct symbol *jit_find(struct binary *binary, uint64_t address, uint64_t time_ns,
			      struct jit_ancestor *parent)
{
	const struct binary_options *options = binary_get_options(binary);
	struct jit_source *jit = &binary->jit;
	bool ambiguous;

	LOCK_SCOPE(&binary->lock);

	notes_demote(options->notes, catch_up(binary));

	const struct jit_code *code = jit_table_find(&jit->table, address, time_ns, &ambiguous);

	if (ambiguous && !options->live && !jit->warned) {
		notes_warn(
			options->notes,
			"some names from %s may be wrong: it names an address twice, with no times to choose by",
			jit->dump_path ?: binary->key.path);
		jit->warned = true;
	}
	*parent = (struct jit_ancestor){ jit->parent, jit->fork_time_ns };
	return code ? &code->symbol : NULL;
}

struct sonde_error *jit_list(struct binary *binary, const char *name, symbol_vec *functions)
{
	LOCK_SCOPE(&binary->lock);

	vec_for_each (code, &binary->jit.table.codes)
		if (!name || strcmp((*code)->symbol.name, name) == 0)
			TRY(vec_push(functions, &(*code)->symbol));
	return NULL;
}
