#include "cli/perf_flags.h"

#include <linux/perf_event.h>

#include "base/parse.h"
#include "base/text.h"

static struct sonde_error *parse_delay(const char *value, void *field)
{
	if (parse_duration(value, NS_PER_MS, field))
		return NULL;
	return error_new(SONDE_ERROR_USAGE,
			 "'%s' is not a time in milliseconds\n"
			 "for other stretches, record all and give --time to 'sonde report'",
			 value);
}

static struct sonde_error *parse_quantum(const char *value, void *field)
{
	uint64_t *quantum_ns = field;

	if (parse_duration(value, 1, quantum_ns) && *quantum_ns)
		return NULL;
	return error_new(SONDE_ERROR_USAGE, "'%s' is not a time above 0, such as 10ms", value);
}

static struct sonde_error *add_sample_field(const char *value, void *field)
{
	static const char *const names[] = { "identifier", "data_src",       "transaction",
					     "phys_addr",  "data_page_size", "code_page_size",
					     NULL };
	static const uint64_t bits[] = { PERF_SAMPLE_IDENTIFIER,     PERF_SAMPLE_DATA_SRC,
					 PERF_SAMPLE_TRANSACTION,    PERF_SAMPLE_PHYS_ADDR,
					 PERF_SAMPLE_DATA_PAGE_SIZE, PERF_SAMPLE_CODE_PAGE_SIZE };
	int index;

	TRY(choice_parse(value, names, &index));
	*(uint64_t *)field |= bits[index];
	return NULL;
}

#define SET(commands, letter, name, value_name, kind, member, help, ...)                         \
	{                                                                                        \
		commands, PERF_FLAG_HONOURED,                                                    \
			{ letter, name, value_name, kind, offsetof(struct perf_options, member), \
			  help },                                                                \
			__VA_ARGS__                                                              \
	}
#define ON(commands, letter, name, member, help) \
	SET(commands, letter, name, NULL, FLAG_ON, member, help)
#define PARSED(commands, letter, name, value_name, parser, member, help, ...)          \
	{                                                                              \
		commands, PERF_FLAG_HONOURED, { letter,                                \
						name,                                  \
						value_name,                            \
						FLAG_CUSTOM,                           \
						offsetof(struct perf_options, member), \
						help,                                  \
						.parse = (parser) },                   \
			__VA_ARGS__                                                    \
	}
#define ROW(treatment, commands, letter, name, value_name, text, ...)                          \
	{                                                                                      \
		commands, treatment, { letter, name, value_name, .help = (text) }, __VA_ARGS__ \
	}
#define ALIAS(...) ROW(PERF_FLAG_ALIAS, __VA_ARGS__)
#define NEEDLESS(...) ROW(PERF_FLAG_NEEDLESS, __VA_ARGS__)
#define REFUSED(...) ROW(PERF_FLAG_REFUSED, __VA_ARGS__)

#define PER(group)                                                    \
	SET("stat", 0, "per-" group, NULL, FLAG_STRING, cpu_grouping, \
	    "a row for each " group ", with -a or -C", .value = (group))
#define SAMPLE_FIELD(name, field)                                        \
	PARSED("record", 0, name, NULL, add_sample_field, sample_fields, \
	       "record each sample's " field, .value = (field))

/* The commands that name a recording's code, and those of them that show it. */
#define NAMERS "report,script,annotate,diff,top"
#define ANNOTATORS "report,annotate,top"
#define SCHED_VIEWS "sched timehist,sched latency"

#define ALWAYS "sonde always does"
#define TUNING "sonde sizes and paces its buffers itself"
#define OWN_TOOLS "sonde has its own disassembler, unwinder and reader of lines"
#define USE_TIMELINE "'sonde trace' records branch traces, and 'sonde timeline' shows them"
#define USE_TIME "choose a stretch with --time"
#define USE_DUMP "'sonde report -D' prints the records in time order, with their offsets"
#define USE_LIBRARY "sonde runs no scripts; read its output, or use <sonde/recording.h>"
#define USE_SYSCALLS "'sonde syscalls' sums up system calls; 'sonde trace' records function calls"
#define NO_GUESTS "record inside the guest, as with 'sonde record --target'"
#define NO_TYPES "'sonde report --mem-mode' and 'sonde c2c report' name the data"
#define NO_SUCH_RECORDS "sonde prints only mmap, task, switch and lost events"

/* clang-format off */
const struct perf_flag perf_flags[] = {
	/* Measuring */
	PARSED("stat,record", 'D', "delay", "MS", parse_delay, delay_ns,
		"leave out the first MS milliseconds"),
	ON("stat,record", 0, "all-user", user_only, "measure only user space"),
	ON("stat,record", 0, "all-kernel", kernel_only, "measure only the kernel"),
	REFUSED("stat,record", 0, "control", "FDS",
		"use -D, attach with -p, or count from inside with libsonde"),
	REFUSED("record,top", 'u', "uid", "USER",
		"give -p \"$(pgrep -u USER)\", or -G with the user's slice"),
	REFUSED("record,top", 'r', "realtime", "N", "start sonde with 'chrt -f N'"),
	REFUSED("record,top", 0, "namespaces", NULL, "binaries in containers are found without it"),
	REFUSED("record", 0, "overwrite", NULL, "--last 30s keeps the latest samples in memory"),
	NEEDLESS("record,top", 0, "no-bpf-event", NULL, "sonde records no BPF events"),
	NEEDLESS("record,top", 0, "num-thread-synthesize", "N", "sonde reads /proc on one thread"),
	NEEDLESS("record,top", 0, "proc-map-timeout", "MS", "sonde reads all of each map"),
	NEEDLESS("record,top", 0, "all-cgroups", NULL, "--sort cgroup works without it"),

	/* stat */
	ALIAS("stat", 'j', "json-output", NULL, "format", .value = "perf-json"),
	ALIAS("stat", 0, "json", NULL, "format", .value = "perf-json"),
	ON("stat", 'n', "null", counts_nothing, "open no counters, and give only the times"),
	SET("stat", 0, "pre", "COMMAND", FLAG_STRING, before_run,
		"run this shell command before each run"),
	SET("stat", 0, "post", "COMMAND", FLAG_STRING, after_run,
		"run this shell command after each run"),
	ON("stat", 'S', "sync", syncs, "call sync() before each run"),
	PER("core"),
	PER("cluster"),
	PER("die"),
	PER("socket"),
	PER("node"),
	ON("stat", 0, "append", appends, "add to the file of -o"),
	SET("stat", 0, "log-fd", "N", FLAG_UINT, log_fd, "write to this descriptor"),
	ON("stat", 0, "table", lists_runs, "with -r, list each run's time"),
	ON("stat", 0, "metric-only", metrics_only, "only the derived figures, side by side"),
	ON("stat", 0, "summary", sums_up,
		"with -I, end perf's formats with the totals, as text does"),
	ON("stat", 0, "interval-clear", clears_screen,
		"with -I, clear the terminal for each interval"),
	ON("stat", 0, "no-big-num", plain_numbers, "no commas in numbers"),
	SET("stat", 'B', "big-num", NULL, FLAG_OFF, plain_numbers,
		"commas in the numbers of sonde's text (default)"),
	ON("stat", 0, "no-scale", keeps_raw, "do not scale up the counts of multiplexed events"),
	SET("stat", 0, "scale", NULL, FLAG_OFF, keeps_raw, "scale them (default)"),
	NEEDLESS("stat", 0, "hybrid-merge", NULL, "sonde does, but for --per-core-type"),
	NEEDLESS("stat", 0, "metric-no-threshold", NULL, "sonde counts nothing for thresholds"),
	NEEDLESS("stat", 0, "affinity", NULL, "it only tunes how perf reads counters"),
	NEEDLESS("stat", 0, "no-affinity", NULL, "it only tunes how perf reads counters"),
	REFUSED("stat", 0, "per-cache", "[LEVEL]", "use --per-core, --per-cluster or --per-die"),
	REFUSED("stat", 0, "percore-show-thread", NULL, "use -A, or --per-core"),
	REFUSED("stat", 0, "no-csv-summary", NULL,
		"leave it out; the totals' first column is 'summary'"),
	REFUSED("stat", 0, "hide-zero-events", NULL, "name the events with -e"),
	REFUSED("stat", 0, "metric-no-group", NULL,
		"sonde groups what fits; --exact reruns the command for the rest"),
	REFUSED("stat", 0, "metric-no-merge", NULL,
		"sonde groups what fits; --exact reruns the command for the rest"),
	REFUSED("stat", 0, "cputype", "TYPE",
		"use --per-core-type, or name the PMU, as in cpu_core/cycles/"),
	REFUSED("stat", 0, "pmu-filter", "PMU",
		"name the PMU in each event, as in cpu_core/cycles/"),
	REFUSED("stat", 'T', "transaction", NULL,
		"name the events with -e, or a vendor's metrics with -M"),
	REFUSED("stat", 0, "smi-cost", NULL, "count -e msr/smi/,msr/aperf/,cycles"),
	REFUSED("stat", 0, "iostat", "[PORTS]", "name the uncore_iio events with -e"),
	REFUSED("stat", 0, "record-tpebs", NULL, "sonde does not measure retire latencies"),
	REFUSED("stat", 0, "tpebs-mode", "MODE", "sonde does not measure retire latencies"),
	REFUSED("stat", 0, "bpf-counters", NULL, "start 'sonde share', and give --shared"),
	REFUSED("stat", 0, "bpf-attr-map", "PATH", "start 'sonde share', and give --shared"),
	REFUSED("stat", 'b', "bpf-prog", "ID", "'sonde record -a' samples BPF programs by name"),
	REFUSED("stat", 'g', "group", NULL,
		"put the events in braces, as in -e '{cycles,instructions}'"),
	REFUSED("stat,record", 0, "pfm-events", "EVENTS", "-e takes libpfm4's names"),

	/* record */
	ALIAS("record", 0, "switch-output", "WHEN", "switch-output",
		.only_before = "signal [0-9]*"),
	ALIAS("record", 0, "switch-output", NULL, "switch-output", .value = "signal",
		.only_before = "?*"),
	ALIAS("record", 'z', "compression-level", "N", "compression-level",
		.only_before = "[0-9] [0-9][0-9]"),
	ALIAS("record", 0, "compression-level", NULL, "compression-level", .value = "1",
		.only_before = "?*"),
	ALIAS("record", 0, "per-thread", NULL, "no-inherit"),
	ON("record", 'N', "no-buildid-cache", spares_store, "save no binaries in the store"),
	ON("record", 'B', "no-buildid", spares_store,
		"the same as -N; build IDs cost nothing, and stay"),
	ON("record", 0, "timestamp-filename", stamps_name, "end the file's name with the time"),
	ON("record", 0, "strict-freq", strict_frequency,
		"fail if the kernel does not allow the rate of -F"),
	ON("record", 0, "dry-run", is_dry_run, "check the flags and events, and record nothing"),
	ON("record", 0, "data-mmap", data_mappings, "also record the mappings that hold no code"),
	ON("record", 0, "user-callchains", user_chains_only,
		"leave the kernel's callers out of stacks"),
	SET("record", 0, "max-size", "SIZE", FLAG_SIZE, max_size_bytes,
		"stop, and end the command, once the file is this large"),
	SAMPLE_FIELD("sample-identifier", "identifier"),
	SAMPLE_FIELD("sample-mem-info", "data_src"),
	SAMPLE_FIELD("transaction", "transaction"),
	SAMPLE_FIELD("phys-data", "phys_addr"),
	SAMPLE_FIELD("data-page-size", "data_page_size"),
	SAMPLE_FIELD("code-page-size", "code_page_size"),
	NEEDLESS("record", 'T', "timestamp", NULL, ALWAYS),
	NEEDLESS("record", 'P', "period", NULL, "each sample's period is always known"),
	NEEDLESS("record", 0, "sample-cpu", NULL, ALWAYS),
	NEEDLESS("record", 'R', "raw-samples", NULL, "a tracepoint's fields are always recorded"),
	NEEDLESS("record", 'k', "clockid", "CLOCK", "it is sonde's clock",
		.only_before = "mono monotonic CLOCK_MONOTONIC 1"),
	NEEDLESS("record", 0, "buildid-mmap", NULL, ALWAYS),
	NEEDLESS("record", 0, "buildid-all", NULL, "each mapping carries its build ID"),
	NEEDLESS("record", 0, "timestamp-boundary", NULL, "the samples have those times"),
	NEEDLESS("record", 0, "vmlinux", "FILE", "only reports need it"),
	NEEDLESS("record", 0, "aio", "[N]", "sonde always writes on a thread of its own"),
	NEEDLESS("record", 0, "threads", "[SPEC]", TUNING),
	NEEDLESS("record", 0, "affinity", "MODE", TUNING),
	NEEDLESS("record", 0, "mmap-flush", "BYTES", TUNING),
	NEEDLESS("record", 0, "no-buffering", NULL, TUNING),
	NEEDLESS("record", 0, "exclude-perf", NULL, "tracepoints leave out sonde's own activity"),
	REFUSED("record", 'k', "clockid", "CLOCK",
		"sonde records CLOCK_MONOTONIC, and 'sonde report --time' takes the time of day"),
	REFUSED("record", 's', "stat", NULL,
		"use 'sonde report --sort tid', or 'sonde stat --per-thread'"),
	REFUSED("record", 'n', "no-samples", NULL, "'sonde stat' counts without sampling"),
	REFUSED("record", 'I', "intr-regs", "[REGISTERS]",
		"--call-graph dwarf keeps the registers of user space"),
	REFUSED("record", 0, "user-regs", "[REGISTERS]",
		"--call-graph dwarf keeps the registers of user space"),
	REFUSED("record", 0, "kernel-callchains", NULL, "give --hide to 'sonde report'"),
	REFUSED("record", 0, "running-time", NULL,
		"'sonde stat' gives the time that each event ran"),
	REFUSED("record", 0, "tail-synthesize", NULL,
		"--last 30s keeps the names with the samples"),
	REFUSED("record", 0, "switch-output-event", "EVENT",
		"use --last with -f and --slower-than, or send SIGUSR2"),
	REFUSED("record", 'S', "snapshot", "[OPTIONS]", USE_TIMELINE),
	REFUSED("record", 0, "aux-sample", "[OPTIONS]", USE_TIMELINE),
	REFUSED("record", 0, "synth", "KINDS",
		"sonde always describes the processes that run already"),
	REFUSED("record", 0, "debuginfod", "[URLS]", "set DEBUGINFOD_URLS for 'sonde report'"),
	REFUSED("record", 0, "off-cpu-thresh", "MS", "--off-cpu records every wait"),
	REFUSED("record", 0, "setup-filter", "ACTION", "--filter needs no setting up"),
	REFUSED("record,report", 0, "latency", NULL,
		"'sonde record --off-cpu' profiles wall-clock time"),

	/* Reading a recording */
	NEEDLESS("report,script,annotate,diff,evlist,buildid-list,c2c report," SCHED_VIEWS, 'f',
		"force", NULL, "sonde reads any user's recording"),
	NEEDLESS("report,annotate,c2c report", 0, "stdio", NULL, "text is the default"),
	NEEDLESS("annotate", 0, "stdio2", NULL, "text is the default"),
	SET("report,annotate", 0, "stdio-color", "WHEN", FLAG_STRING, colour,
		"whether to use colour", .only_before = "always never auto"),
	SET("report,annotate", 0, "stdio-color", NULL, FLAG_STRING, colour, "use colour",
		.value = "always"),
	ON("report,script", 0, "header", shows_header, "start with how and where it was recorded"),
	ON("report,script", 0, "header-only", header_only, "print only that"),
	NEEDLESS("report,script", 'I', "show-info", NULL, "--header gives all that sonde reads"),
	SET("report,script", 0, "max-stack", "N", FLAG_UINT, max_stack,
		"only the N innermost calls of each stack"),
	ALIAS("report,script,annotate,diff,top", 0, "comm", "NAMES", "comms"),
	ALIAS("report,script,diff,top", 0, "symbol", "NAMES", "symbols"),
	SET(ANNOTATORS, 'M', "disassembler-style", "STYLE", FLAG_ON, intel_syntax,
		"Intel's syntax for x86", .only_before = "intel"),
	SET(ANNOTATORS, 'M', "disassembler-style", "STYLE", FLAG_OFF, intel_syntax,
		"AT&T's (default)", .only_before = "att"),
	REFUSED(ANNOTATORS, 'M', "disassembler-style", "STYLE", "the styles are att and intel"),
	ON("report,script", 0, "no-demangle", keeps_mangled, "name functions as their binaries do"),
	SET("report,script", 0, "demangle", NULL, FLAG_OFF, keeps_mangled,
		"name them as their language does (default)"),
	NEEDLESS("annotate,diff,top", 0, "demangle", NULL, ALWAYS),
	NEEDLESS(NAMERS, 0, "demangle-kernel", NULL, ALWAYS),
	NEEDLESS("report,annotate,diff", 'm', "modules", NULL, "modules are always named"),
	NEEDLESS(ANNOTATORS, 0, "objdump", "PATH", OWN_TOOLS),
	NEEDLESS(NAMERS, 0, "addr2line", "PATH", OWN_TOOLS),
	NEEDLESS("report", 0, "addr2line-style", "STYLE", OWN_TOOLS),
	NEEDLESS("report,script", 0, "unwind-style", "STYLE", OWN_TOOLS),
	NEEDLESS("report,top", 0, "no-asm-raw", NULL, "it is the default"),
	NEEDLESS("report,annotate", 0, "skip-empty", NULL, "sonde leaves out dummy events"),
	SET("report", 0, "percentage", "KIND", FLAG_ON, absolute_shares,
		"shares are of all samples, whatever -c, -d and -S keep", .only_before = "absolute"),
	SET("report", 0, "percentage", "KIND", FLAG_OFF, absolute_shares,
		"shares are of what passes the filters (default)", .only_before = "relative"),
	REFUSED("report", 0, "percentage", "KIND", "the kinds are absolute and relative"),
	NEEDLESS("diff,top", 0, "percentage", "KIND",
		"shares are of what passes the filters", .only_before = "relative"),
	REFUSED("diff,top", 0, "percentage", "KIND",
		"shares are of what passes the filters; --sort and --percent-limit keep them of "
		"the whole"),
	REFUSED("annotate,diff,top", 0, "no-demangle", NULL,
		"'sonde report' and 'sonde script' take it"),
	REFUSED("report,top", 0, "asm-raw", NULL, "'sonde annotate' takes it"),
	NEEDLESS(NAMERS, 0, "kallsyms", "FILE", "sonde reads it if it is of the recorded kernel",
		.only_before = "/proc/kallsyms"),
	REFUSED(NAMERS, 0, "kallsyms", "FILE",
		"sonde's recordings carry the kernel's names; for perf's, give --vmlinux"),
	REFUSED(ANNOTATORS, 0, "ignore-vmlinux", NULL,
		"a vmlinux is used only if its build ID fits"),
	ON("report,script", 'D', "dump-raw-trace", dumps_records,
		"print each record's bytes and fields"),
	REFUSED("annotate,diff," SCHED_VIEWS, 'D', "dump-raw-trace", NULL, USE_DUMP),
	REFUSED("report,script,annotate", 0, "itrace", "[OPTIONS]", USE_TIMELINE),
	REFUSED("report,script,top", 0, "stitch-lbr", NULL,
		"the default --call-graph gives whole stacks"),
	REFUSED("report,script,top", 0, "switch-on", "EVENT", USE_TIME),
	REFUSED("report,script,top", 0, "switch-off", "EVENT", USE_TIME),
	REFUSED("report,script,top", 0, "show-on-off-events", NULL, USE_TIME),

	/* report and top */
	ALIAS("report", 'g', "call-graph", NULL, "call-graph", .value = "graph",
		.only_before = "-*"),
	ON("report", 'G', "inverted", is_inverted, "call graphs, with callers first unless -g has an order"),
	ON("report,top", 'n', "show-nr-samples", shows_samples,
		"a column of samples, as there is without -t and --fields"),
	ON("report,top", 0, "show-total-period", shows_period, "a column of periods"),
	SET("report", 'F', "fields", "COLUMNS", FLAG_STRING, fields,
		"only these: overhead, overhead_children, sample, period and sort keys"),
	SET("top", 0, "fields", "COLUMNS", FLAG_STRING, fields,
		"only these: overhead, overhead_children, sample, period and sort keys"),
	SET("report", 't', "field-separator", "SEP", FLAG_STRING, separator,
		"put this between columns, and pad none"),
	ON("report,top", 'H', "hierarchy", is_hierarchy,
		"in text, nest the rows by each sort key in turn"),
	ON("report", 0, "group", is_grouped, "one table, with a column for each event"),
	SET("report", 0, "no-group", NULL, FLAG_OFF, is_grouped,
		"a table for each event (default)"),
	SET("report", 'p', "parent", "REGEX", FLAG_STRING, parent,
		"a column for the innermost function on the stack that matches"),
	ON("report", 'x', "exclude-other", only_with_parent,
		"only the samples that have such a parent"),
	ON("report", 'U', "hide-unresolved", hides_unresolved, "only samples in code with a name"),
	SET("report", 0, "symbol-filter", "TEXT", FLAG_STRING, symbol_filter,
		"only samples in functions with this in their name"),
	ON("report", 0, "show-cpu-utilization", shows_utilization,
		"columns for the shares of the kernel and of user space"),
	PARSED("report", 0, "time-quantum", "TIME", parse_quantum, time_quantum_ns,
		"the length of the slices of --sort time (default: 100ms)"),
	ON("report", 0, "stats", counts_records, "only count the records of each type"),
	NEEDLESS("report,top", 0, "raw-trace", NULL, "--sort field:NAME gives a field as it is"),
	NEEDLESS("report", 0, "ns", NULL, "times have the digits that --time-quantum needs"),
	NEEDLESS("report,top", 'w', "column-widths", "WIDTHS",
		"columns fit their names, which are cut only to fit a terminal"),
	REFUSED("report,top", 0, "ignore-callees", "REGEX", "use --focus or --hide"),
	REFUSED("report,top", 0, "branch-history", NULL,
		"'sonde report -b' counts branches, and 'sonde script -F +brstack' lists them"),
	REFUSED("report,top", 0, "group-sort-idx", "N", "-e chooses the event"),
	REFUSED("report", 'T', "threads", NULL, "use --sort tid"),
	REFUSED("report", 0, "tasks", NULL,
		"use --sort pid,tid,comm, or 'sonde script --show-task-events'"),
	REFUSED("report", 0, "mmaps", NULL, "use 'sonde script --show-mmap-events'"),
	REFUSED("report", 0, "gtk", NULL, "--open shows a page in the browser"),
	REFUSED("report", 0, "pretty", "STYLE", "use --format csv or json"),
	REFUSED("report", 0, "samples", "N", "use 'sonde script -S FUNCTION'"),
	REFUSED("report", 0, "show-ref-call-graph", NULL, "record stacks for each event"),
	REFUSED("report", 0, "socket-filter", "N", "give the socket's CPUs to -C"),
	REFUSED("report", 0, "parallelism", "LEVELS",
		"'sonde timeline' shows which threads ran together"),
	REFUSED("report", 0, "total-cycles", NULL,
		"'sonde annotate' shows how often branches were taken"),
	REFUSED("report", 0, "disable-order", NULL, "names depend on the order of the records"),
	SET("top", 'E', "entries", "N", FLAG_UINT, max_rows, "in text, only the first N rows"),
	ON("top", 'K', "hide_kernel_symbols", user_only, "sample only user space"),
	ON("top", 'U', "hide_user_symbols", kernel_only, "sample only the kernel"),
	ON("top", 'z', "zero", zeroes, "show only the samples since the last update"),
	NEEDLESS("top", 0, "tui", NULL, "it is the default on a terminal"),
	NEEDLESS("top", 0, "force", NULL, "sonde reads any user's binaries"),
	NEEDLESS("top", 0, "overwrite", NULL, TUNING),
	NEEDLESS("top", 0, "no-inline", NULL, "it is the default"),
	REFUSED("top", 0, "call-graph", "STYLE", "on a terminal, Enter opens a row's callers",
		.only_before = "*graph* *fractal* *flat* *folded* *calle[er]*"),
	REFUSED("top", 0, "max-stack", "N", "use --call-graph fp,N"),
	REFUSED("top", 'f', "count-filter", "N", "use --percent-limit, or -E"),
	REFUSED("top", 'b', "branch-any", NULL, "use 'sonde record -b' and 'sonde report -b'"),
	REFUSED("top", 'j', "branch-filter", "KINDS",
		"use 'sonde record -j' and 'sonde report -b'"),
	REFUSED("top", 'D', "dump-symtab", NULL,
		"'sonde annotate --binary FILE' lists a binary's functions"),
	REFUSED("top", 0, "sym-annotate", "NAME", "choose its row, and press a"),

	/* script */
	ON("script", 0, "show-mmap-events", shows_mappings, "also print mappings"),
	ON("script", 0, "show-task-events", shows_tasks, "also print forks, exits and new names"),
	ON("script", 0, "show-switch-events", shows_switches, "also print context switches"),
	ON("script", 0, "show-lost-events", shows_losses, "also print losses"),
	ON("script", 0, "reltime", times_from_start, "times since the first sample"),
	ON("script", 0, "deltatime", times_from_previous, "times since the sample before"),
	NEEDLESS("script", 'a', "all-cpus", NULL, "it is for scripts that record"),
	NEEDLESS("script", 0, "merge-callchains", NULL, ALWAYS),
	REFUSED("script", 's', "script", "FILE", USE_LIBRARY),
	REFUSED("script", 'g', "gen-script", "LANGUAGE", USE_LIBRARY),
	REFUSED("script", 'l', "list", NULL, USE_LIBRARY),
	REFUSED("script", 0, "dlfilter", "FILE", USE_LIBRARY),
	REFUSED("script", 0, "dlarg", "ARGUMENT", USE_LIBRARY),
	REFUSED("script", 0, "list-dlfilters", NULL, USE_LIBRARY),
	REFUSED("script", 0, "call-trace", "[OPTIONS]", USE_TIMELINE),
	REFUSED("script", 0, "call-ret-trace", "[OPTIONS]", USE_TIMELINE),
	REFUSED("script", 0, "insn-trace", "[STYLE]", USE_TIMELINE),
	REFUSED("script", 0, "graph-function", "NAMES", USE_TIMELINE),
	REFUSED("script", 0, "max-blocks", "N", USE_TIMELINE),
	REFUSED("script", 0, "xed", "[OPTIONS]", "'sonde annotate' disassembles"),
	REFUSED("script", 0, "addr-range", "N", "give -S the function's name"),
	REFUSED("script", 0, "stop-bt", "NAMES", "use --max-stack, or --hide"),
	REFUSED("script", 0, "show-kernel-path", NULL, "the kernel is always [kernel.kallsyms]"),
	REFUSED("script", 0, "per-event-dump", NULL, "each sample's first line names its event"),
	REFUSED("script", 0, "debug-mode", NULL, "losses and disorder always get a warning"),
	REFUSED("script", 0, "dump-unsorted-raw-trace", NULL, USE_DUMP),
	REFUSED("script", 'L', "Latency", NULL, "'sonde sched timehist' shows delays"),
	REFUSED("script", 0, "show-bpf-events", NULL, NO_SUCH_RECORDS),
	REFUSED("script", 0, "show-cgroup-events", NULL, NO_SUCH_RECORDS),
	REFUSED("script", 0, "show-namespace-events", NULL, NO_SUCH_RECORDS),
	REFUSED("script", 0, "show-round-events", NULL, NO_SUCH_RECORDS),
	REFUSED("script", 0, "show-text-poke-events", NULL, NO_SUCH_RECORDS),
	REFUSED("script", 0, "guest-code", NULL, NO_GUESTS),
	REFUSED("script", 0, "guestkallsyms", "FILE", NO_GUESTS),
	REFUSED("script", 0, "guestmodules", "FILE", NO_GUESTS),
	REFUSED("script", 0, "guestmount", "DIR", NO_GUESTS),
	REFUSED("script", 0, "guestvmlinux", "FILE", NO_GUESTS),

	/* annotate */
	NEEDLESS("annotate", 'l', "print-line", NULL, "the hottest lines are always listed"),
	NEEDLESS("annotate", 'n', "show-nr-samples", NULL, ALWAYS),
	NEEDLESS("annotate", 0, "group", NULL, "each event always has a column"),
	NEEDLESS("annotate", 0, "skip-missing", NULL, ALWAYS),
	ALIAS("report,annotate", 0, "percent-type", "TYPE", "weight", .value = "period",
		.only_before = "local-period"),
	ALIAS("annotate", 0, "percent-type", "TYPE", "weight", .value = "samples",
		.only_before = "local-hits"),
	SET("annotate", 0, "percent-type", "TYPE", FLAG_STRING, global_shares,
		"shares are of all functions", .only_before = "global-period global-hits"),
	REFUSED("annotate", 0, "percent-type", "TYPE",
		"the types are local-period, local-hits, global-period and global-hits"),
	REFUSED("report", 0, "percent-type", "TYPE", "'sonde annotate' takes it"),
	ON("annotate", 0, "asm-raw", shows_encodings, "show each instruction's bytes"),
	SET("annotate", 0, "no-asm-raw", NULL, FLAG_OFF, shows_encodings,
		"leave them out (default)"),
	REFUSED("annotate", 0, "show-total-period", NULL,
		"--format json has each instruction's period"),
	REFUSED("annotate", 'P', "full-paths", NULL, "--format json has each file's path"),
	REFUSED("annotate", 0, "tui", NULL, "use 'sonde report --tui' and press a, or --open"),
	REFUSED("annotate", 0, "gtk", NULL, "--open shows a page in the browser"),
	REFUSED("annotate", 0, "data-type", "[NAME]", NO_TYPES),
	REFUSED("annotate", 0, "code-with-type", NULL, NO_TYPES),
	REFUSED("annotate", 0, "type-stat", NULL, NO_TYPES),
	REFUSED("annotate", 0, "insn-stat", NULL, NO_TYPES),

	/* diff, where perf has other uses for -c, -C and -o */
	SET("diff", 'c', "compute", "METHOD", FLAG_STRING, computation,
		"add this column, and sort by it", .only_before = "delta delta-abs ratio wdiff*"),
	REFUSED("diff", 'c', "compute", "METHOD", "the methods are delta, delta-abs, ratio and wdiff",
		.only_before = "cycles"),
	ALIAS("diff", 'C', NULL, "NAMES", "comms", .only_before = "*[!0-9,-]*"),
	NEEDLESS("diff", 'o', "order", "N", "rows are in the order of their change",
		.only_before = "1"),
	REFUSED("diff", 'o', "order", "N", "rows are in the order of their change",
		.only_before = "[0-9]"),
	NEEDLESS("diff", 'p', "period", NULL, ALWAYS),
	NEEDLESS("diff", 's', "sort", "KEYS", "rows are functions",
		.only_before = "sym symbol dso,sym dso,symbol sym,dso symbol,dso"),
	SET("diff", 's', "sort", "KEYS", FLAG_STRING, diff_key, "rows are libraries, or commands",
		.only_before = "dso comm"),
	REFUSED("diff", 's', "sort", "KEYS",
		"give one of symbol, dso and comm, and narrow it with --comms or --dsos"),
	ON("diff", 'b', "baseline-only", baseline_only, "only the functions that the first side has"),
	REFUSED("diff", 'F', "formula", NULL, "--format json has both sides' periods"),
	REFUSED("diff", 't', "field-separator", "SEP", "use --format json"),
	REFUSED("diff", 0, "cycles-hist", NULL, "several recordings a side give the spread"),
	REFUSED("diff", 0, "stream", NULL, "-o diff.svg compares whole stacks"),

	/* Other commands */
	ALIAS("list", 'j', "json", NULL, "format", .value = "json"),
	REFUSED("trace", 's', "summary", NULL, USE_SYSCALLS),
	REFUSED("trace", 'S', "with-summary", NULL, USE_SYSCALLS),
	REFUSED("trace", 'e', "event", "CALLS", USE_SYSCALLS),
	REFUSED("trace", 'a', "all-cpus", NULL, USE_SYSCALLS),
	REFUSED("trace", 0, "failure", NULL, USE_SYSCALLS),
	REFUSED("trace", 0, "errno-summary", NULL, USE_SYSCALLS),
	{ 0 },
};
/* clang-format on */

bool perf_flag_is_for(const struct perf_flag *row, const struct command *command)
{
	size_t length = strlen(command->name);

	for (const char *name = row->commands; *name; name += *name == ',') {
		const char *end = strchrnul(name, ',');

		if ((size_t)(end - name) == length && text_starts_with(name, command->name))
			return true;
		name = end;
	}
	return false;
}

bool perf_options_colour(const struct perf_options *options, bool suits)
{
	if (!options->colour || strcmp(options->colour, "auto") == 0)
		return suits;
	return strcmp(options->colour, "always") == 0;
}
