#include "store/store.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/parallel.h"
#include "binary/dwarf/debug_file.h"
#include "binary/elf/elf_file.h"
#include "support/unit.h"

/* Each test has a store of its own, below the working directory. */
static struct store *open_empty(const char *directory, uint64_t cap_bytes)
{
	struct store *store;

	assert_ok(store_open(directory, cap_bytes, &store));
	assert_ok(store_clear(store));
	return store;
}

static void put_text(struct store *store, struct store_key key, const char *text)
{
	assert_ok(store_put_bytes(store, &key, "label", text, strlen(text)));
}

static void assert_holds(struct store *store, struct store_key key, const char *text)
{
	CLEANUP(closep) int fd = store_get(store, &key);
	char content[64] = "";

	assert_int_equal(read(fd, content, sizeof(content) - 1), text ? (ssize_t)strlen(text) : -1);
	assert_string_equal(content, text ?: "");
}

static void set_used(struct store *store, struct store_key key, time_t seconds)
{
	CLEANUP(closep) int fd = store_get(store, &key);

	assert_int_equal(futimens(fd, (struct timespec[]){ { seconds }, { seconds } }), 0);
}

static struct store_key numbered(uint32_t number)
{
	return store_key_jit_map(1, number, 0);
}

static struct build_id own_build_id(void)
{
	CLEANUP(elf_file_closep) struct elf_file *self = NULL;

	assert_ok(elf_file_open("/proc/self/exe", &self));
	return self->build_id;
}

TEST(other_boots_recordings_and_processes_are_not_confused)
{
	CLEANUP(store_closep) struct store *store = open_empty("keys", 0);
	struct build_id kernel = build_id_from_bytes("kernel", 6);

	put_text(store, store_key_kernel_symbols(&kernel, 0x1000, 1), "symbols");
	assert_holds(store, store_key_kernel_symbols(&kernel, 0x1000, 1), "symbols");
	assert_holds(store, store_key_kernel_symbols(&kernel, 0x1000, 2), NULL);
	assert_holds(store, store_key_kernel_symbols(&kernel, 0x2000, 1), NULL);

	put_text(store, store_key_jit_map(1, 42, 100), "names");
	assert_holds(store, store_key_jit_map(2, 42, 100), NULL);
	assert_holds(store, store_key_jit_map(1, 42, 200), NULL);
	assert_holds(store, store_key_jit_dump(1, 42, 100), NULL);
}

TEST(only_keys_parse)
{
	static const char *const refused[] = {
		"",           "binary", "binary/",   "binary/..",
		"binary/a/b", "tmp/a",  "/binary/a", "binary/a.label"
	};
	struct store_key key = store_key_unidentified(UINT64_MAX, "/../a", 7, 8), parsed;
	char text[STORE_KEY_TEXT_BYTES];

	assert_true(store_key_parse(store_key_format(&key, text), &parsed));
	assert_memory_equal(&key, &parsed, sizeof(key));
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		assert_false(store_key_parse(refused[i], &parsed));
}

TEST(a_copy_is_private_and_outlives_a_rewrite)
{
	CLEANUP(store_closep) struct store *store = open_empty("copy", 0);
	CLEANUP(closep) int original = open("original", O_RDWR | O_CREAT | O_TRUNC, 0666);
	struct store_key key = store_key_unidentified(1, "original", 0, 0);
	struct stat status;

	assert_ok(directory_create("copy/v1", 0777));
	assert_ok(fd_write_fully(original, "old", 3, "original"));
	assert_ok(store_put_file(store, &key, "original", original));
	assert_int_equal(pwrite(original, "new", 3, 0), 3);
	assert_holds(store, key, "old");
	assert_int_equal(stat("copy/v1", &status), 0);
	assert_int_equal(status.st_mode & ACCESSPERMS, S_IRWXU);
}

TEST(a_binary_is_kept_only_under_its_own_build_id)
{
	CLEANUP(store_closep) struct store *store = open_empty("binaries", 0);
	CLEANUP(closep) int self = open("/proc/self/exe", O_RDONLY);
	CLEANUP(found_file_close) struct found_file found = { 0 };
	struct file_search search = { .store = store, .offline = true };
	struct wanted_binary wanted = { .path = "/bin/sh", .build_id = own_build_id() };
	struct build_id other = build_id_from_bytes("other", 5);
	struct store_key key = store_key_binary(&other);

	assert_fails(store_put_file(store, &key, "self", self), SONDE_ERROR_FORMAT, "build ID");
	assert_false(store_has(store, &key));
	assert_fails(debug_file_find_binary(&search, &wanted, &found), SONDE_ERROR_NOT_FOUND,
		     "/bin/sh (another build)");

	key = store_key_binary(&wanted.build_id);
	assert_ok(store_put_file(store, &key, "self", self));
	assert_ok(debug_file_find_binary(&search, &wanted, &found));
	assert_int_equal(lseek(found.fd, 0, SEEK_END), lseek(self, 0, SEEK_END));
}

TEST(the_least_recently_used_are_evicted)
{
	struct store *store = open_empty("capped", 10);
	struct store_key large = numbered(9);

	for (uint32_t i = 1; i <= 3; i++) {
		put_text(store, numbered(i), "four");
		set_used(store, numbered(i), i);
	}
	assert_holds(store, numbered(1), "four");
	assert_fails(store_put_bytes(store, &large, "large", "eleven long", 11), SONDE_ERROR_LIMIT,
		     "SONDE_CACHE_SIZE");
	store_close(store);

	assert_ok(store_open("capped", 10, &store));
	assert_holds(store, numbered(1), "four");
	assert_holds(store, numbered(2), NULL);
	assert_holds(store, numbered(3), "four");
	store_close(store);
}

enum {
	RACED_BYTES = 1 << 14
};

/* One run: puts an entry that is all one byte, reads back whoever's is there, and evicts. */
static struct sonde_error *race(void *context UNUSED, size_t index, unsigned int worker UNUSED)
{
	CLEANUP(store_closep) struct store *store = NULL;
	struct store_key key = numbered(index % 3);
	char bytes[RACED_BYTES];

	memset(bytes, (int)index, sizeof(bytes));
	TRY(store_open("raced", 2 * RACED_BYTES, &store));
	TRY(store_put_bytes(store, &key, "label", bytes, sizeof(bytes)));

	CLEANUP(closep) int fd = store_get(store, &key);
	if (fd >= 0 && (read(fd, bytes, sizeof(bytes)) != RACED_BYTES ||
			memcmp(bytes, bytes + 1, RACED_BYTES - 1) != 0))
		return error_new(SONDE_ERROR_OTHER, "an entry was seen half written");
	return NULL;
}

TEST(concurrent_runs_see_whole_entries)
{
	assert_ok(parallel_for(200, 4, race, NULL));
}

RUN_TESTS(cmocka_unit_test(other_boots_recordings_and_processes_are_not_confused),
	  cmocka_unit_test(only_keys_parse),
	  cmocka_unit_test(a_copy_is_private_and_outlives_a_rewrite),
	  cmocka_unit_test(a_binary_is_kept_only_under_its_own_build_id),
	  cmocka_unit_test(the_least_recently_used_are_evicted),
	  cmocka_unit_test(concurrent_runs_see_whole_entries))
