#include "event/simpleperf_names.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

#define PREFIX "raw-"

/* How older versions began some names. devlib still uses those. */
static const struct {
	const char *old, *arm;
} beginnings[] = {
	{ "load-", "ld_" },           { "store-", "st_" },          { "instruction-", "inst_" },
	{ "exception-", "exc_" },     { "l1-dcache", "l1d_cache" }, { "l1-icache", "l1i_cache" },
	{ "l2-dcache", "l2d_cache" }, { "l2-icache", "l2i_cache" }, { "l3-dcache", "l3d_cache" },
	{ "l1-dtlb", "l1d_tlb" },     { "l1-itlb", "l1i_tlb" },     { "l2-dtlb", "l2d_tlb" },
	{ "l2-itlb", "l2i_tlb" },
};

bool simpleperf_name_translate(const char *name, char arm_name[ARM_NAME_BYTES])
{
	const char *beginning = "";

	if (!text_starts_with(name, PREFIX))
		return false;
	name += strlen(PREFIX);
	for (size_t i = 0; i < ARRAY_SIZE(beginnings) && !*beginning; i++) {
		if (text_starts_with(name, beginnings[i].old)) {
			name += strlen(beginnings[i].old);
			beginning = beginnings[i].arm;
		}
	}
	if (snprintf(arm_name, ARM_NAME_BYTES, "%s%s", beginning, name) >= ARM_NAME_BYTES)
		return false;
	for (char *next = arm_name; *next; next++)
		*next = *next == '-' ? '_' : tolower((unsigned char)*next);
	return true;
}
