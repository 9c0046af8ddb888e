/* Finding the perf map or jitdump of a process, and naming its code from them. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>

#include "base/file.h"
#include "binary/internal.h"
#include "binary/symbol_list.h"

/* /tmp is open to all, so another user's file there could say anything. */
static bool is_trusted(const struct stat *status)
{
	return S_ISREG(status->st_mode) &&
	       (status->st_uid == geteuid() || status->st_uid == 0 || geteuid() == 0);
}

static int open_trusted(const char *root, const char *separator, const char *path)
{
	char whole[PATH_MAX + 1];
	struct stat status;

	snprintf(whole, sizeof(whole), "%s%s%s", root, separator, path);
	if (stat(whole, &status) != 0 || !is_trusted(&status))
		return -1;
	return open(whole, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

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

/* Returns -1 if there is no such file. */
static int open_names(const struct binary *binary, struct store_key saved, const char *path)
{
	const struct binary_options *options = binary_get_options(binary);
	int fd = store_get(options->store, &saved);

	if (fd < 0 && options->symfs)
		fd = open_trusted(options->symfs, "", path);
	if (fd < 0 && options->symfs)
		fd = open_trusted(options->symfs, "/", path_last_part(path));
	if (fd < 0 && (fd = open_trusted("", "", path)) >= 0)
		warn_if_doubtful(options, fd, path);
	if (fd >= 0)
		file_set_add(options->files_used, &saved, fd);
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
	struct jit_source *jit = &binary->jit;

	if (lseek(fd, jit->read_bytes, SEEK_SET) < 0)
		return error_os(errno, "cannot read %s", binary->key.path);
	TRY(symbol_list_read(fd, binary->key.path, &text));

	/* A process that still runs may be in the middle of a line. */
	while (binary_get_options(binary)->live && text.bytes.count &&
	       *vec_last(&text.bytes) != '\n')
		text.bytes.count--;
	jit->read_bytes += text.bytes.count;
	return jit_table_add_map(&jit->table, text.bytes.items, text.bytes.count);
}

static struct sonde_error *read_names(struct binary *binary)
{
	const struct binary_options *options = binary_get_options(binary);
	const char *dump_path = binary->jit.dump_path;
	uint64_t id = options->recording_id;
	uint32_t pid = binary->key.pid;

	if (dump_path) {
		CLEANUP(closep)
		int fd = open_names(binary, store_key_jit_dump(id, pid, 0), dump_path);

		if (fd >= 0)
			notes_demote(options->notes, read_dump(binary, fd));
		if (binary->jit.table.codes.count)
			return NULL;
	}

	CLEANUP(closep)
	int fd = open_names(binary, store_key_jit_map(id, pid, 0), binary->key.path);

	return fd >= 0 ? read_map(binary, fd) : NULL;
}

struct sonde_error *jit_load(struct binary *binary)
{
	LOCK_SCOPE(&binary->lock);
	struct sonde_error *error = read_names(binary);

	return error_first(error, jit_table_seal(&binary->jit.table));
}

static struct sonde_error *catch_up(struct binary *binary)
{
	struct stat status;

	if (stat(binary->key.path, &status) != 0 ||
	    (uint64_t)status.st_size <= binary->jit.read_bytes)
		return NULL;

	CLEANUP(closep) int fd = open_trusted("", "", binary->key.path);
	struct sonde_error *error = fd >= 0 ? read_map(binary, fd) : NULL;

	return error_first(error, jit_table_seal(&binary->jit.table));
}

static void warn_once(struct binary *binary, const char *before, const char *after)
{
	if (!binary->jit.warned)
		notes_warn(binary_get_options(binary)->notes, "%s%s%s", before,
			   binary->jit.dump_path ?: binary->key.path, after);
	binary->jit.warned = true;
}

/* On a miss, steps @binary and @time_ns back to the fork by which the memory was inherited. */
static const struct symbol *find_or_step_back(struct binary **binary, uint64_t address,
					      uint64_t *time_ns)
{
	const struct binary_options *options = binary_get_options(*binary);
	struct jit_source *jit = &(*binary)->jit;
	bool ambiguous;

	binary_load_symbols(*binary);

	LOCK_SCOPE(&(*binary)->lock);

	if (options->live)
		notes_demote(options->notes, catch_up(*binary));

	const struct jit_code *code = jit_table_find(&jit->table, address, *time_ns, &ambiguous);

	if (ambiguous && !options->live)
		warn_once(*binary, "some names from ",
			  " may be wrong: it names an address twice, with no times to choose by");
	if (!jit->table.codes.count && !jit->parent && !options->live)
		warn_once(*binary, "no names for code that was made at run time: cannot find ",
			  "\nsonde switches them on if its command is node, java or python itself");
	*time_ns = jit->fork_time_ns;
	*binary = jit->parent;
	return code ? &code->symbol : NULL;
}

const struct symbol *jit_find(struct binary *binary, uint64_t address, uint64_t time_ns)
{
	const struct symbol *symbol = NULL;

	while (binary && !symbol)
		symbol = find_or_step_back(&binary, address, &time_ns);
	return symbol;
}

struct sonde_error *jit_list(struct binary *binary, const char *name, symbol_vec *functions)
{
	LOCK_SCOPE(&binary->lock);

	vec_for_each (code, &binary->jit.table.codes)
		if (!name || strcmp((*code)->symbol.name, name) == 0)
			TRY(vec_push(functions, &(*code)->symbol));
	return NULL;
}
