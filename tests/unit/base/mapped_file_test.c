#include "base/mapped_file.h"

#include <sys/mman.h>

#include "support/unit.h"

/* Giving back anonymous memory would wipe it. */
TEST(a_release_spares_what_lies_around_the_file)
{
	size_t page_bytes = getpagesize();
	uint8_t *pages = mmap(NULL, 3 * page_bytes, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(pages, MAP_FAILED);
	memset(pages, 1, 3 * page_bytes);

	const struct mapped_file file = { pages + page_bytes, page_bytes };

	mapped_file_release(&file, pages, 1);
	mapped_file_release(&file, pages + 2 * page_bytes, 1);
	assert_int_equal(pages[page_bytes], 1);
	mapped_file_release(&file, file.bytes + 100, 1);
	assert_int_equal(pages[page_bytes - 1], 1);
	assert_int_equal(pages[page_bytes], 0);
	assert_int_equal(pages[2 * page_bytes], 1);
	munmap(pages, 3 * page_bytes);
}

RUN_TESTS(cmocka_unit_test(a_release_spares_what_lies_around_the_file))
