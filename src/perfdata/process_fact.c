#include "perfdata/process_fact.h"

#include <inttypes.h>

#include "perfdata/build.h"

void process_fact_build(struct buffer *out, const struct process_fact *process)
{
	CLEANUP(buffer_free) struct buffer value = { 0 };

	buffer_printf(&value, "%" PRId32 " %" PRIu64 " %.*s\n%s", process->run.pid,
		      process->run.exec_ns, (int)process->cgroup.length, process->cgroup.bytes,
		      process->command_line);
	out->failed |= value.failed;
	build_fact(out, FACT_PROCESS, buffer_string(&value));
}

bool process_fact_parse(const struct meta_fact *fact, struct process_fact *process)
{
	char *rest;

	if (!equal_string(fact->key, FACT_PROCESS))
		return false;
	process->run.pid = (int32_t)strtol(fact->value, &rest, 10);
	process->run.exec_ns = strtoull(rest, &rest, 10);

	const char *line_end = strchr(rest, '\n');

	if (*rest != ' ' || !line_end)
		return false;
	process->cgroup = (struct slice){ rest + 1, line_end - rest - 1 };
	process->command_line = line_end + 1;
	return true;
}
