#include "format/amount.h"

#include <inttypes.h>
#include <stdio.h>

struct amount amount_count(uint64_t count)
{
	struct amount amount = { 0 };
	char digits[sizeof("18446744073709551615")];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	char *next = amount.text;

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*next++ = ',';
		*next++ = digits[i];
	}
	return amount;
}

struct amount amount_duration(uint64_t duration_ns)
{
	struct amount amount;
	double ns = (double)duration_ns;

	if (duration_ns >= NS_PER_SECOND)
		snprintf(amount.text, sizeof(amount.text), "%.2f s", ns / NS_PER_SECOND);
	else if (duration_ns >= NS_PER_MS)
		snprintf(amount.text, sizeof(amount.text), "%.2f ms", ns / NS_PER_MS);
	else if (duration_ns >= NS_PER_US)
		snprintf(amount.text, sizeof(amount.text), "%.2f us", ns / NS_PER_US);
	else
		snprintf(amount.text, sizeof(amount.text), "%" PRIu64 " ns", duration_ns);
	return amount;
}
