#include "replay/label_key.h"

#include <strings.h>

#include "perfdata/data_source.h"
#include "perfdata/trace_format.h"
#include "replay/process_labels.h"
#include "replay/wait_labels.h"

const struct label_key label_fixed_keys[] = {
	{ LABEL_STATE, "State", LABEL_FROM_MARKER },
	{ "core_type", "Core type", LABEL_FROM_CORE_TYPE, .alias = "pmu" },
	{ "cmdline", "Command line", LABEL_FROM_COMMAND_LINE },
	{ "cgroup", "Cgroup", LABEL_FROM_CGROUP },
	{ JOB_LABEL_HOST, "Host", LABEL_FROM_JOB },
	{ "manager", "Manager", LABEL_FROM_JOB },
	{ "kind", "Kind", LABEL_FROM_JOB },
	{ JOB_LABEL_ID, "Job", LABEL_FROM_JOB, .alias = "job" },
	{ "user", "User", LABEL_FROM_JOB },
	{ "account", "Account", LABEL_FROM_JOB },
	{ "step", "Step", LABEL_FROM_JOB },
	{ JOB_LABEL_NAMESPACE, "Namespace", LABEL_FROM_JOB },
	{ JOB_LABEL_POD, "Pod", LABEL_FROM_JOB },
	{ JOB_LABEL_POD_UID, "Pod UID", LABEL_FROM_JOB },
	{ "container", "Container", LABEL_FROM_JOB },
	{ "guest", "Guest", LABEL_FROM_JOB },
	{ LABEL_PHASE, "Phase", LABEL_FROM_PHASE },
	{ "time", "Time", LABEL_FROM_TIME },
	{ "mem", "Memory level", LABEL_FROM_DATA_SOURCE, ASPECT_LEVEL },
	{ "snoop", "Snoop", LABEL_FROM_DATA_SOURCE, ASPECT_SNOOP },
	{ "tlb", "TLB", LABEL_FROM_DATA_SOURCE, ASPECT_TLB },
	{ "locked", "Locked", LABEL_FROM_DATA_SOURCE, ASPECT_LOCKED },
	{ "symbol_daddr", "Data", LABEL_FROM_DATA_SYMBOL, .alias = "sym_daddr" },
	{ "dso_daddr", "Data object", LABEL_FROM_DATA_DSO },
	{ LABEL_TRACE, "Trace output", LABEL_FROM_PAYLOAD },
	{ LABEL_SYSCALL, "System call", LABEL_FROM_WAIT, WAIT_SYSCALL },
	{ LABEL_LOCK, "Lock", LABEL_FROM_WAIT, WAIT_LOCK },
	{ LABEL_FILE, "File or socket", LABEL_FROM_WAIT, WAIT_FILE },
	{ LABEL_WAKER, "", LABEL_FROM_WAIT, WAIT_WAKER },
	{ LABEL_BORROWED, "", LABEL_FROM_WAIT, WAIT_BORROWED },
};

const size_t label_fixed_key_count = ARRAY_SIZE(label_fixed_keys);

struct label_key label_key_of_field(const char *field)
{
	struct label_key key = { .source = LABEL_FROM_FIELD };

	snprintf(key.name, sizeof(key.name), LABEL_FIELD_PREFIX "%s", field);
	snprintf(key.heading, sizeof(key.heading), "%s", field);
	return key;
}

bool label_key_find(const char *word, struct label_key *key)
{
	for (size_t i = 0; i < label_fixed_key_count; i++) {
		*key = label_fixed_keys[i];
		if (strcasecmp(word, key->name) == 0 ||
		    (key->alias && strcasecmp(word, key->alias) == 0))
			return true;
	}
	if (strncasecmp(word, LABEL_FIELD_PREFIX, strlen(LABEL_FIELD_PREFIX)) != 0)
		return false;
	word += strlen(LABEL_FIELD_PREFIX);
	*key = label_key_of_field(word);
	return *word && strlen(word) < TRACE_NAME_BYTES;
}

void label_keys_describe(struct buffer *names)
{
	for (size_t i = 0; i < label_fixed_key_count; i++)
		if (*label_fixed_keys[i].heading)
			buffer_printf(names, ", %s", label_fixed_keys[i].name);
	buffer_append_string(names, ", " LABEL_FIELD_PREFIX "NAME");
}
