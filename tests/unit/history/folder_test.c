/* The names of a folder of profiles, and what is removed from it. */
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

#include "base/file.h"
#include "history/prune.h"
#include "history/pushed.h"
#include "support/unit.h"

/* 2030-01-02 03:04:00 UTC */
#define NOW_S UINT64_C(1893553440)
#define MINUTE_S UINT64_C(60)
#define DAY_S UINT64_C(86400)
#define YEAR_S (365 * DAY_S)

static char folder[32];

static int make_folder(void **state UNUSED)
{
	strcpy(folder, "folder-XXXXXX");
	return mkdtemp(folder) ? error_discard(layout_create(folder)) : 1;
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
			struct FTW *place UNUSED)
{
	return remove(path);
}

static int remove_folder(void **state UNUSED)
{
	return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

#define FOLDER_TEST(name) cmocka_unit_test_setup_teardown(name, make_folder, remove_folder)

static int plant_open(uint64_t start_s, const char *host, const char *content)
{
	struct layout_file file = { start_s, layout_host_of(host) };
	CLEANUP(buffer_free) struct buffer path = { 0 };
	CLEANUP(closep) int hour_fd = -1;

	assert_ok(layout_open_hour(folder, start_s, true, &hour_fd));
	layout_path(folder, &file, &path);

	int fd = open(buffer_string(&path), O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);

	assert_ok(fd_write_fully(fd, content, strlen(content), "a file"));
	return fd;
}

static void plant(uint64_t start_s)
{
	close(plant_open(start_s, "own", "PERFILE2"));
}

static void expect_files(const struct layout_query *query, const uint64_t *starts_s, size_t count)
{
	CLEANUP(vec_free) layout_file_vec files = { 0 };

	assert_ok(layout_list(folder, query, &files));
	assert_int_equal(files.count, count);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(files.items[i].start_s, starts_s[i]);
}

#define EXPECT(query, ...) \
	expect_files(query, (uint64_t[]){ __VA_ARGS__ }, ARRAY_SIZE(((uint64_t[]){ __VA_ARGS__ })))

static const struct layout_query everything = { 0, UINT64_MAX };

TEST(only_the_very_names_that_are_made_are_read)
{
	struct layout_file file = { NOW_S + 5, layout_host_of("a/b c.d-e") }, parsed;
	static const char *const others[] = {
		"2030-02-30/03/0405-a.data",
		"2030-01-02/03/0460-a.data",
		"2030-01-02/03/0405-.data",
		"2030-01-02/03/0405-a.data.old",
		"2030-01-02/03/0405-a b.data",
		"2030-01-02/3/00405-a.data",
		"1969-12-31/23/5959-a.data",
		"2030-01-02/03/0405-a",
		"",
	};

	assert_string_equal(layout_name_of(&file).text, "2030-01-02/03/0405-a_b_c.d-e.data");
	assert_true(layout_parse_name(layout_name_of(&file).text, &parsed));
	assert_int_equal(parsed.start_s, file.start_s);
	assert_string_equal(parsed.host.text, file.host.text);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_false(layout_parse_name(others[i], &parsed));
}

TEST(a_range_has_the_files_of_the_minutes_that_it_touches)
{
	plant(NOW_S + DAY_S);
	plant(NOW_S + MINUTE_S);
	plant(NOW_S + 50);
	plant(NOW_S - 1);
	close(plant_open(NOW_S, "other", ""));
	EXPECT((&(struct layout_query){ NOW_S + 10, NOW_S + 11 }), NOW_S, NOW_S + 50);
	EXPECT((&(struct layout_query){ NOW_S, NOW_S + MINUTE_S, "own" }), NOW_S + 50);
	EXPECT((&(struct layout_query){ NOW_S, UINT64_MAX, "own", 1 }), NOW_S + 50,
	       NOW_S + MINUTE_S);
}

TEST(only_this_hosts_finished_recordings_expire)
{
	struct prune_request request = { folder, layout_host_of("own") };
	struct prune_tally tally = { 0 };
	uint64_t old_s = NOW_S - DAY_S;
	CLEANUP(closep) int growing = plant_open(old_s + 1, "own", "PERFILE2");
	CLEANUP(closep) int hour_fd = -1;

	layout_file_hold(growing);
	close(plant_open(old_s + 2, "other", "PERFILE2"));
	close(plant_open(old_s + 3, "own", "somebody's notes"));
	close(plant_open(old_s + 4, "own", ""));
	plant(NOW_S - YEAR_S);
	plant(NOW_S - 1);
	plant(NOW_S);
	assert_ok(prune_expired(&request, (struct prune_window){ NOW_S + 59, UINT64_MAX }, &tally));
	EXPECT(&everything, old_s + 1, old_s + 2, old_s + 3, NOW_S);
	assert_int_equal(tally.removed_files, 3);
	assert_fails(layout_open_hour(folder, NOW_S - YEAR_S, false, &hour_fd),
		     SONDE_ERROR_NOT_FOUND, "cannot open");
}

TEST(what_waits_to_be_pushed_gives_way_only_to_the_cap)
{
	struct prune_request request = { folder, layout_host_of("own"), true };
	struct prune_tally tally = { 0 };
	uint64_t kept_bytes;

	for (uint64_t minutes = 1; minutes <= 3; minutes++)
		plant(NOW_S - minutes * MINUTE_S);
	assert_ok(pushed_record(folder, &(struct layout_file){ NOW_S - 2 * MINUTE_S, request.host },
				PUSHED_DONE));
	assert_ok(prune_expired(&request, (struct prune_window){ NOW_S, UINT64_MAX }, &tally));
	EXPECT(&everything, NOW_S - 3 * MINUTE_S, NOW_S - MINUTE_S);
	assert_int_equal(tally.unpushed_files, 0);
	assert_ok(prune_to_size(&request, LAYOUT_BLOCK_BYTES, NOW_S, &tally, &kept_bytes));
	EXPECT(&everything, NOW_S - MINUTE_S);
	assert_int_equal(tally.unpushed_files, 1);
	assert_int_equal(kept_bytes, LAYOUT_BLOCK_BYTES);
}

TEST(the_cap_spares_the_newest_files_after_the_clock_was_set_back)
{
	struct prune_request request = { folder, layout_host_of("own") };
	uint64_t kept_bytes;

	for (uint64_t minutes = 0; minutes < 3; minutes++)
		plant(NOW_S + YEAR_S + minutes * MINUTE_S);
	plant(NOW_S);
	assert_ok(prune_to_size(&request, UINT64_C(3) * LAYOUT_BLOCK_BYTES, NOW_S,
				&(struct prune_tally){ 0 }, &kept_bytes));
	EXPECT(&everything, NOW_S, NOW_S + YEAR_S + MINUTE_S, NOW_S + YEAR_S + 2 * MINUTE_S);
}

TEST(a_clock_that_was_set_is_believed_after_one_retention)
{
	struct prune_clock clock = { 0 };
	struct prune_window window = prune_clock_update(&clock, DAY_S, NOW_S, 100);

	assert_int_equal(window.from_s, NOW_S - DAY_S);
	window = prune_clock_update(&clock, DAY_S, NOW_S + YEAR_S + 10, 110);
	assert_int_equal(window.from_s, NOW_S + 10 - DAY_S);
	window = prune_clock_update(&clock, DAY_S, NOW_S + YEAR_S + DAY_S + 10, DAY_S + 110);
	assert_int_equal(window.from_s, NOW_S + YEAR_S + 10);

	window = prune_clock_update(&clock, DAY_S, NOW_S, DAY_S + 120);
	assert_int_equal(window.from_s, NOW_S - DAY_S);
	assert_int_equal(window.until_s, UINT64_MAX);
	window = prune_clock_update(&clock, DAY_S, NOW_S + DAY_S, 2 * DAY_S + 120);
	assert_in_range(window.until_s, NOW_S + DAY_S + MINUTE_S, NOW_S + 2 * DAY_S);
}

RUN_TESTS(cmocka_unit_test(only_the_very_names_that_are_made_are_read),
	  FOLDER_TEST(a_range_has_the_files_of_the_minutes_that_it_touches),
	  FOLDER_TEST(only_this_hosts_finished_recordings_expire),
	  FOLDER_TEST(what_waits_to_be_pushed_gives_way_only_to_the_cap),
	  FOLDER_TEST(the_cap_spares_the_newest_files_after_the_clock_was_set_back),
	  cmocka_unit_test(a_clock_that_was_set_is_believed_after_one_retention))
