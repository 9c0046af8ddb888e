#include "event/breakpoint.h"

#include <linux/hw_breakpoint.h>

#include "base/parse.h"
#include "base/words.h"

static struct sonde_error *parse_access(const char *letters, uint32_t *type)
{
	*type = (strchr(letters, 'r') ? HW_BREAKPOINT_R : 0) |
		(strchr(letters, 'w') ? HW_BREAKPOINT_W : 0) |
		(strchr(letters, 'x') ? HW_BREAKPOINT_X : 0);
	if (!*type || *type > HW_BREAKPOINT_X || letters[strspn(letters, "rwx")])
		return error_new(SONDE_ERROR_USAGE, "the access is r, w, rw or x, not '%s'",
				 letters);
	return NULL;
}

/* x86 wants the size of a long for code, whatever the instruction's length. */
static struct sonde_error *default_length(const struct machine *machine, uint32_t type,
					  uint64_t *length_bytes)
{
	struct machine_identity identity = { 0 };

	*length_bytes = HW_BREAKPOINT_LEN_4;
	if (type != HW_BREAKPOINT_X)
		return NULL;
	TRY(machine->identify(machine, &identity));
	if (strcmp(identity.architecture, "x86_64") == 0)
		*length_bytes = HW_BREAKPOINT_LEN_8;
	return NULL;
}

struct sonde_error *breakpoint_parse(const struct machine *machine, const char *text,
				     struct perf_event_attr *attr)
{
	CLEANUP(freep) char *copy = strdup(text);
	uint64_t address, length_bytes;
	char *access = copy;

	if (!copy)
		return error_no_memory();

	char *length = words_next(&access, ":");
	const char *start = words_next(&length, "/");
	if (!parse_u64(start, &address))
		return error_new(SONDE_ERROR_USAGE, "'%s' is not an address such as 0x401000",
				 start);
	TRY(parse_access(access ? words_trim(access) : "rw", &attr->bp_type));
	if (!length)
		TRY(default_length(machine, attr->bp_type, &length_bytes));
	else if (!parse_u64(length, &length_bytes) || !length_bytes)
		return error_new(SONDE_ERROR_USAGE, "'%s' is not a length in bytes", length);
	attr->type = PERF_TYPE_BREAKPOINT;
	attr->bp_addr = address;
	attr->bp_len = length_bytes;
	return NULL;
}
