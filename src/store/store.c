/*
 * The layout is DIRECTORY/v1/KIND/NAME, with the label in NAME.label. Files are written in v1/tmp
 * and renamed into place, so there are no locks. A file's time of change is the time of its last
 * use.
 */
#include "store/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <stdatomic.h>
#include <time.h>

#include "base/file.h"
#include "base/parse.h"
#include "binary/elf/elf_file.h"
#include "store/file_set.h"

#define LAYOUT "v1"
#define DRAFTS "tmp"
#define LABEL_SUFFIX ".label"
#define DEFAULT_CAP_BYTES (UINT64_C(4) << 30)

enum {
	/* Leaves room in a path for all that the layout adds. */
	DIRECTORY_LIMIT_BYTES = PATH_MAX - 256,
	LABEL_LIMIT_BYTES = PATH_MAX,
	/* A draft that has not been written to for this long was left by a run that died. */
	ABANDONED_SECONDS = 3600,
};

struct store {
	char directory[DIRECTORY_LIMIT_BYTES];
	uint64_t cap_bytes;
	atomic_bool has_grown;
	struct file_set *borrowed;
};

struct path {
	char text[PATH_MAX];
};

/* A file that is being written. It is removed unless it is published. */
struct draft {
	int fd;
	struct path path;
};

static struct path folder_path(const struct store *store, const char *folder)
{
	struct path path;

	snprintf(path.text, sizeof(path.text), "%s/" LAYOUT "/%.32s", store->directory, folder);
	return path;
}

static struct path entry_path(const struct store *store, const struct store_key *key,
			      const char *suffix)
{
	char text[STORE_KEY_TEXT_BYTES];
	struct path path;

	snprintf(path.text, sizeof(path.text), "%s/" LAYOUT "/%.96s%.8s", store->directory,
		 store_key_format(key, text), suffix);
	return path;
}

static const char *setting(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

static struct sonde_error *choose_directory(struct store *store, const char *directory)
{
	const char *base = directory ?: setting("SONDE_CACHE"), *below = "";

	if (!base) {
		base = setting("XDG_CACHE_HOME");
		below = "/sonde";
		/* The XDG specification has relative paths ignored. */
		if (!base || base[0] != '/') {
			const struct passwd *user = setting("HOME") ? NULL : getpwuid(geteuid());

			base = user ? user->pw_dir : setting("HOME");
			below = "/.cache/sonde";
		}
	}
	if (!base)
		return error_new(
			SONDE_ERROR_NOT_FOUND,
			"there is no home folder for the store\nset SONDE_CACHE to a folder");
	if (snprintf(store->directory, sizeof(store->directory), "%s%s", base, below) >=
	    DIRECTORY_LIMIT_BYTES)
		return error_os(ENAMETOOLONG, "cannot keep the store in %s", base);
	return NULL;
}

struct sonde_error *store_open(const char *directory, uint64_t cap_bytes, struct store **store)
{
	CLEANUP(store_closep) struct store *opened = calloc(1, sizeof(*opened));
	const char *cap = setting("SONDE_CACHE_SIZE");

	if (!opened)
		return error_no_memory();
	TRY(choose_directory(opened, directory));
	opened->cap_bytes = cap_bytes ?: DEFAULT_CAP_BYTES;
	if (!cap_bytes && cap && !parse_size(cap, &opened->cap_bytes))
		return error_new(SONDE_ERROR_USAGE,
				 "SONDE_CACHE_SIZE is '%s', which is not a size such as 500M", cap);
	*store = TAKE(opened);
	return NULL;
}

void store_borrow(struct store *store, struct file_set *files)
{
	store->borrowed = files;
}

const char *store_directory(const struct store *store)
{
	return store->directory;
}

uint64_t store_cap_bytes(const struct store *store)
{
	return store->cap_bytes;
}

/* The directory may be the user's own with other things in it, so privacy starts below it. */
static struct sonde_error *prepare_folders(const struct store *store, enum store_kind kind)
{
	struct path root = folder_path(store, "");
	struct stat status;

	struct sonde_error *error = directory_create(root.text, S_IRWXU);
	if (error)
		return error_advise(error_wrap(error, "cannot save binaries and names for reports"),
				    "set SONDE_CACHE to a folder of your own");
	if (stat(root.text, &status) < 0)
		return error_os(errno, "cannot use the store in %s", store->directory);
	if (status.st_uid != geteuid())
		return error_new(SONDE_ERROR_PERMISSION,
				 "the store in %s belongs to another user\n"
				 "set SONDE_CACHE to a folder of your own",
				 store->directory);
	if ((status.st_mode & (S_IRWXG | S_IRWXO)) && chmod(root.text, S_IRWXU) < 0)
		return error_os(errno, "cannot make %s private", root.text);
	TRY(directory_create(folder_path(store, DRAFTS).text, S_IRWXU));
	return directory_create(folder_path(store, store_kind_name(kind)).text, S_IRWXU);
}

static struct sonde_error *draft_open(const struct store *store, struct draft *draft)
{
	draft->path = folder_path(store, DRAFTS "/XXXXXX");
	draft->fd = mkostemp(draft->path.text, O_CLOEXEC);
	return draft->fd < 0 ? error_os(errno, "cannot write to %s", store->directory) : NULL;
}

static struct sonde_error *draft_publish(struct draft *draft, const char *path)
{
	if (rename(draft->path.text, path) < 0)
		return error_os(errno, "cannot write %s", path);
	closep(&draft->fd);
	return NULL;
}

static void draft_close(struct draft *draft)
{
	if (draft->fd >= 0)
		unlink(draft->path.text);
	closep(&draft->fd);
}

static bool is_keyed_by_build_id(const struct store_key *key)
{
	return key->kind == STORE_BINARY || key->kind == STORE_DEBUG_FILE;
}

static struct sonde_error *check_build_id(int fd, const struct store_key *key, const char *label)
{
	CLEANUP(elf_file_closep) struct elf_file *file = NULL;

	TRY(elf_file_from_fd(fd, label, &file));
	if (!file->build_id.size || strcmp(store_key_binary(&file->build_id).name, key->name) != 0)
		return error_new(SONDE_ERROR_FORMAT, "%s does not have build ID %s", label,
				 key->name);
	return NULL;
}

static bool has_as_good(struct store *store, const struct store_key *key, uint64_t size_bytes)
{
	CLEANUP(closep) int fd = is_keyed_by_build_id(key) ? store_get(store, key) : -1;
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 && (uint64_t)status.st_size >= size_bytes &&
	       !error_discard(check_build_id(fd, key, ""));
}

static struct sonde_error *begin_entry(const struct store *store, const struct store_key *key,
				       const char *label, uint64_t size_bytes, struct draft *draft)
{
	if (size_bytes > store->cap_bytes)
		return error_new(SONDE_ERROR_LIMIT,
				 "%s is larger than the store's cap of %" PRIu64 " bytes\n"
				 "raise it with SONDE_CACHE_SIZE",
				 label, store->cap_bytes);
	TRY(prepare_folders(store, key->kind));
	return draft_open(store, draft);
}

static struct sonde_error *finish_entry(struct store *store, const struct store_key *key,
					const char *label, struct draft *content)
{
	CLEANUP(draft_close) struct draft draft = { .fd = -1 };

	/* The copy is what gets checked, as the original may have changed since it was read. */
	if (is_keyed_by_build_id(key))
		TRY(check_build_id(content->fd, key, label));
	TRY(draft_open(store, &draft));
	TRY(fd_write_fully(draft.fd, label, strnlen(label, LABEL_LIMIT_BYTES), store->directory));
	TRY(draft_publish(&draft, entry_path(store, key, LABEL_SUFFIX).text));
	store->has_grown = true;
	return draft_publish(content, entry_path(store, key, "").text);
}

static uint64_t changed_ns(const struct stat *status)
{
	return (uint64_t)status->st_mtim.tv_sec * NS_PER_SECOND + status->st_mtim.tv_nsec;
}

struct sonde_error *store_put_file(struct store *store, const struct store_key *key,
				   const char *label, int fd)
{
	CLEANUP(draft_close) struct draft draft = { .fd = -1 };
	struct stat before, after;

	if (fstat(fd, &before) < 0)
		return error_os(errno, "cannot read %s", label);
	if (!S_ISREG(before.st_mode))
		return error_new(SONDE_ERROR_FORMAT, "%s is not a regular file", label);
	if (has_as_good(store, key, before.st_size))
		return NULL;

	TRY(begin_entry(store, key, label, before.st_size, &draft));
	TRY_WRAP(fd_copy(fd, draft.fd), "cannot save %s in %s", label, store->directory);
	if (fstat(fd, &after) < 0 || changed_ns(&after) != changed_ns(&before))
		return error_new(SONDE_ERROR_OTHER, "%s changed while it was being saved", label);
	/* Root's copy keeps its owner, so that the paths in it are trusted no more than before. */
	if (fchown(draft.fd, before.st_uid, -1) < 0 && errno != EPERM && errno != EINVAL)
		return error_os(errno, "cannot save %s in %s", label, store->directory);
	return finish_entry(store, key, label, &draft);
}

struct sonde_error *store_put_bytes(struct store *store, const struct store_key *key,
				    const char *label, const void *bytes, size_t size_bytes)
{
	CLEANUP(draft_close) struct draft draft = { .fd = -1 };

	if (has_as_good(store, key, size_bytes))
		return NULL;
	TRY(begin_entry(store, key, label, size_bytes, &draft));
	TRY_WRAP(fd_write_fully(draft.fd, bytes, size_bytes, store->directory), "cannot save %s",
		 label);
	return finish_entry(store, key, label, &draft);
}

int store_get(struct store *store, const struct store_key *key)
{
	if (!store)
		return -1;

	int fd = store->borrowed ? file_set_open(store->borrowed, key) : -1;
	if (fd >= 0)
		return fd;
	fd = open(entry_path(store, key, "").text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	/* A store that is read-only is still worth reading. */
	if (fd >= 0)
		futimens(fd, NULL);
	return fd;
}

bool store_has(struct store *store, const struct store_key *key)
{
	CLEANUP(closep) int fd = store_get(store, key);

	return fd >= 0;
}

/* Yields null for a folder that has not been made yet. */
static struct sonde_error *open_folder(const struct store *store, const char *name, DIR **folder)
{
	struct path path = folder_path(store, name);

	*folder = opendir(path.text);
	return *folder || errno == ENOENT ? NULL : error_os(errno, "cannot read %s", path.text);
}

static const char *next_file(DIR *folder, struct stat *status)
{
	for (const struct dirent *item; folder && (item = readdir(folder));)
		if (fstatat(dirfd(folder), item->d_name, status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(status->st_mode))
			return item->d_name;
	return NULL;
}

static int compare_recent_first(const void *a, const void *b)
{
	const struct store_entry *left = a, *right = b;

	return COMPARE(right->used_ns, left->used_ns) ?: strcmp(left->key.name, right->key.name);
}

/* Leaves the labels null. */
static struct sonde_error *scan(const struct store *store, store_entry_vec *entries)
{
	for (enum store_kind kind = 0; kind < STORE_KIND_COUNT; kind++) {
		CLEANUP(closedirp) DIR *folder = NULL;
		struct stat status;

		TRY(open_folder(store, store_kind_name(kind), &folder));
		for (const char *name; (name = next_file(folder, &status));) {
			struct store_entry entry = { .size_bytes = status.st_size,
						     .used_ns = changed_ns(&status) };

			if (store_key_from_name(kind, name, &entry.key))
				TRY(vec_push(entries, entry));
		}
	}
	vec_sort(entries, compare_recent_first);
	return NULL;
}

struct sonde_error *store_list(struct store *store, struct arena *arena, store_entry_vec *entries)
{
	TRY(scan(store, entries));
	vec_for_each (entry, entries) {
		CLEANUP(buffer_free) struct buffer label = { 0 };

		/* Another run may have evicted the entry just now. */
		error_discard(file_read(entry_path(store, &entry->key, LABEL_SUFFIX).text,
					LABEL_LIMIT_BYTES, &label));
		entry->label = arena_strdup(arena, buffer_string(&label));
		if (!entry->label)
			return error_no_memory();
	}
	return NULL;
}

static struct sonde_error *remove_file(const char *path)
{
	return unlink(path) == 0 || errno == ENOENT ? NULL
						    : error_os(errno, "cannot remove %s", path);
}

static struct sonde_error *remove_abandoned_drafts(const struct store *store)
{
	CLEANUP(closedirp) DIR *folder = NULL;
	struct stat status;

	TRY(open_folder(store, DRAFTS, &folder));
	for (const char *name; (name = next_file(folder, &status));)
		if (status.st_mtime + ABANDONED_SECONDS < time(NULL))
			unlinkat(dirfd(folder), name, 0);
	return NULL;
}

/* Keeps the most recently used entries that fit in @keep_bytes, and with 0 not even empty ones. */
static struct sonde_error *evict(const struct store *store, uint64_t keep_bytes)
{
	CLEANUP(vec_free) store_entry_vec entries = { 0 };
	uint64_t total_bytes = 0;

	TRY(scan(store, &entries));
	vec_for_each (entry, &entries) {
		total_bytes += entry->size_bytes;
		if (keep_bytes && total_bytes <= keep_bytes)
			continue;
		TRY(remove_file(entry_path(store, &entry->key, LABEL_SUFFIX).text));
		TRY(remove_file(entry_path(store, &entry->key, "").text));
	}
	return remove_abandoned_drafts(store);
}

struct sonde_error *store_clear(struct store *store)
{
	return evict(store, 0);
}

void store_close(struct store *store)
{
	/* After a failure, the next run that adds something tries again. */
	if (store && store->has_grown)
		error_discard(evict(store, store->cap_bytes));
	free(store);
}
