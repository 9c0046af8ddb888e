/* perf.data, through each command that reads it. */
#include "fuzz.h"

struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes)
{
	/* One more byte after the file chooses a reader, which keeps each run short. */
	static const char *const readers[UINT8_MAX + 1] = {
		['a'] = "annotate",
		['b'] = "report -b --format json",
		['c'] = "c2c report",
		['e'] = "report --sort cmdline,cgroup,phase,state,sym",
		['f'] = "report --format svg",
		['g'] = "report -g caller --sort comm,tid,cpu,dso,sym",
		['h'] = "report --format html",
		['k'] = "report --sort trace --weight field:size --filter size>1",
		['K'] = "report --sort lock",
		['l'] = "sched latency",
		['m'] = "report --mem-mode",
		['n'] = "sched map",
		['o'] = "report --tree --own",
		['p'] = "report --format pprof",
		['s'] = "script",
		['t'] = "timeline --format perfetto",
		['w'] = "sched timehist -S -w -M -V --state",
		['x'] = "report --format firefox",
		['y'] = "syscalls --each",
		['Y'] = "syscalls",
	};

	if (size_bytes)
		fuzz_command(readers[bytes[size_bytes - 1]] ?: "report",
			     fuzz_file(bytes, size_bytes - 1));
	return NULL;
}
