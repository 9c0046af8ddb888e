/* The JSON of `sonde stat`, compared with itself. */
#include "fuzz.h"
#include "views/diff/output/writers.h"

struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes)
{
	CLEANUP(stat_file_free) struct stat_file file = { 0 };
	CLEANUP(vec_free) stat_diff_row_vec rows = { 0 };
	CLEANUP(fclosep) FILE *sink = fopen("/dev/null", "we");

	TRY(stat_file_read(fuzz_file(bytes, size_bytes), &file));
	TRY(stat_diff_build((struct stat_file[]){ file, file }, NULL, NULL, &rows));
	vec_for_each (row, &rows)
		if (change_is_regression(row->change, 0))
			abort();
	return diff_write_text(sink, &(struct comparison){ { "a", "b" }, .counts = rows });
}
