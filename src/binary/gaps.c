#include "binary/gaps.h"

#include "binary/internal.h"

/* Each source of binary_find_symbol() has one answer for all that is left. */
static struct gap narrow(struct binary *binary, const struct gap *limits, uint64_t address)
{
	struct gap piece = { address, limits->start, limits->end };

	elf_names_narrow(binary, &piece);
	if (binary_get_options(binary)->simpleperf)
		symbol_table_narrow(simpleperf_names(binary), &piece);
	if (binary_get_options(binary)->names)
		recorded_names_narrow(binary, &piece);
	return piece;
}

void binary_find_gap(struct binary *binary, struct gap *gap)
{
	uint64_t start = gap->address + 1, end = gap->address;

	while (start > gap->start && !binary_find_symbol(binary, start - 1, 0))
		start = narrow(binary, gap, start - 1).start;
	while (end < gap->end && !binary_find_symbol(binary, end, 0))
		end = narrow(binary, gap, end).end;
	gap->start = start;
	gap->end = end;
}
