#include "support/unit.h"

#include "base/hash.h"

void unit_fail(const char *message, const char *file, int line)
{
	_assert_true(0, message, file, line);
	abort();
}

void unit_expect_error(struct sonde_error *error, enum sonde_error_code code, const char *part,
		       const char *file, int line)
{
	if (!error)
		unit_fail("an error was expected", file, line);
	if (sonde_error_code(error) != code || !strstr(sonde_error_message(error), part))
		unit_fail(sonde_error_message(error), file, line);
	sonde_error_free(error);
}

uint64_t unit_random(uint64_t *seed)
{
	return hash_u64(hash_u64(++*seed));
}
