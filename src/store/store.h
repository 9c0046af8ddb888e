/*
 * The store: copies of what a later report needs and may by then be rebuilt, deleted or on another
 * machine. It is private to its owner, and any number of threads and processes may use it at once:
 * an entry appears whole or not at all, and one that is open stays readable if it is evicted.
 *
 * An entry's place follows from its key alone, and keys are made of numbers, so nothing that comes
 * from a recording or a device can choose where a file is written.
 */
#pragma once

#include "base/arena.h"
#include "base/build_id.h"
#include "base/vec.h"

enum store_kind {
	STORE_BINARY,
	STORE_DEBUG_FILE,
	STORE_UNIDENTIFIED,
	STORE_KERNEL_SYMBOLS,
	STORE_JIT_MAP,
	STORE_JIT_DUMP,
	STORE_KERNEL_CODE,
	STORE_KIND_COUNT
};

enum {
	STORE_NAME_BYTES = 80
};

struct store_key {
	enum store_kind kind;
	/* Lower-case hexadecimal numbers, joined by dashes. */
	char name[STORE_NAME_BYTES];
};

/* An executable, a library, a kernel module or the vdso. */
struct store_key store_key_binary(const struct build_id *id);
struct store_key store_key_debug_file(const struct build_id *id);

/*
 * The text of /proc/kallsyms. One kernel's addresses change from boot to boot, its modules' even
 * when @text_address does not, so @boot_id is any number that differs between boots.
 */
struct store_key store_key_kernel_symbols(const struct build_id *id, uint64_t text_address,
					  uint64_t boot_id);

/*
 * Paths, inodes and PIDs are used again, so these belong to one recording: @recording_id is a
 * random number that the recording carries. @start_ns is the time of the process's fork or exec
 * record, or 0 if it ran before the recording began.
 */
struct store_key store_key_unidentified(uint64_t recording_id, const char *path, uint64_t inode,
					uint64_t inode_generation);
/* As os/kcore.h reads it. Modules come and go. */
struct store_key store_key_kernel_code(uint64_t recording_id);
struct store_key store_key_jit_map(uint64_t recording_id, uint32_t pid, uint64_t start_ns);
struct store_key store_key_jit_dump(uint64_t recording_id, uint32_t pid, uint64_t start_ns);

/* "KIND/NAME", for sending a key elsewhere. Parsing refuses whatever is not a key. */
enum {
	STORE_KEY_TEXT_BYTES = STORE_NAME_BYTES + 16
};
const char *store_key_format(const struct store_key *key, char text[STORE_KEY_TEXT_BYTES]);
MUST_CHECK bool store_key_parse(const char *text, struct store_key *key);
MUST_CHECK bool store_key_from_name(enum store_kind kind, const char *name, struct store_key *key);

const char *store_kind_name(enum store_kind kind);

struct store;

/*
 * A null @directory means $SONDE_CACHE, by default $XDG_CACHE_HOME/sonde, and a @cap_bytes of 0
 * means $SONDE_CACHE_SIZE, by default 4 GiB. Nothing is created until something is put.
 */
MUST_CHECK struct sonde_error *store_open(const char *directory, uint64_t cap_bytes,
					  struct store **store);

/* If anything was put, first evicts the least recently used entries down to the cap. */
void store_close(struct store *store);
DEFINE_CLEANUP(struct store, store_close)

struct file_set;

/*
 * From now on store_get() looks in @files first. They must outlive the store, and stay out of it.
 */
void store_borrow(struct store *store, struct file_set *files);

const char *store_directory(const struct store *store);
uint64_t store_cap_bytes(const struct store *store);

/*
 * Saves a reflink or a copy of the whole regular file @fd, whose position does not change. @label
 * says in listings what it is, usually its path. A binary is checked against the build ID in its
 * key, and is kept if the store already has one at least as large, so a stripped build never
 * displaces a full one. Other kinds replace what was there.
 */
MUST_CHECK struct sonde_error *store_put_file(struct store *store, const struct store_key *key,
					      const char *label, int fd);
MUST_CHECK struct sonde_error *store_put_bytes(struct store *store, const struct store_key *key,
					       const char *label, const void *bytes,
					       size_t size_bytes);

/* Opens an entry for reading and marks it as used. -1 if it is not there or @store is null. */
int store_get(struct store *store, const struct store_key *key);

/* Also marks the entry as used. */
bool store_has(struct store *store, const struct store_key *key);

struct store_entry {
	struct store_key key;
	const char *label;
	uint64_t size_bytes;
	/* Since the epoch. */
	uint64_t used_ns;
};
typedef VEC(struct store_entry) store_entry_vec;

/* Most recently used first. The labels live in @arena. */
MUST_CHECK struct sonde_error *store_list(struct store *store, struct arena *arena,
					  store_entry_vec *entries);

/* Removes every entry, and nothing else that may be in the directory. */
MUST_CHECK struct sonde_error *store_clear(struct store *store);
