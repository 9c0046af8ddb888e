/* A folder of continuous profiles, in which two hosts have the same file. */
#include <fcntl.h>

#include "exporter/push/batch.h"
#include "fuzz.h"

#define NAME "2024-03-01/03/0000-node1.data"

static struct sonde_error *prepare_push(const char *path)
{
	CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
	CLEANUP(batch_free) struct batch batch = { 0 };
	struct layout_file file;

	if (!layout_parse_name(NAME, &file))
		abort();
	return batch_build(fd, &file, &(struct push_settings){ 0 }, &batch);
}

struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes)
{
	/* One more byte after the file chooses a reader. */
	static const char *const readers[] = {
		NULL,
		"report --sort host,job,user,pod,cgroup,cmdline,sym",
		"report --job 17 --label user=ada --format pprof",
		"script --time 2024-03-01T03:00:10Z,2024-03-01T03:00:50Z",
		"timeline --format perfetto --pod shop/cart",
	};

	if (!size_bytes--)
		return NULL;

	const char *reader = readers[bytes[size_bytes] % ARRAY_SIZE(readers)];

	if (!reader)
		return prepare_push(fuzz_file(bytes, size_bytes));
	fuzz_put("profiles/" LAYOUT_MARKER, "1", 1);
	fuzz_put("profiles/" NAME, bytes, size_bytes);
	fuzz_put("profiles/2024-03-01/03/0000-node2.data", bytes, size_bytes);
	fuzz_command(reader, "profiles");
	return NULL;
}
