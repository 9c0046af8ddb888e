#include "event/probe.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "arch/arch.h"
#include "base/file.h"
#include "base/intern.h"
#include "event/probe_arguments.h"
#include "event/tracepoint.h"
#include "os/program.h"

enum {
	MAX_FUNCTION_LIST_BYTES = 64 << 20,
	/* The kernel takes a tenth of a second to let go of each. */
	MAX_MATCHES = 256,
};

const char *const probe_prefixes[EVENT_PROBE_KINDS] = { "", "kprobe", "kretprobe", "uprobe",
							"usdt" };

enum event_probe_kind probe_kind_of(const char *name)
{
	for (enum event_probe_kind kind = EVENT_KPROBE; kind < EVENT_PROBE_KINDS; kind++)
		if (text_starts_with(name, probe_prefixes[kind]) &&
		    name[strlen(probe_prefixes[kind])] == ':')
			return kind;
	return EVENT_NO_PROBE;
}

/* ftrace's list has just what can be probed. Without it, all of the kernel's code is offered. */
static struct sonde_error *read_kernel_functions(const struct machine *machine, struct buffer *list,
						 bool *is_kallsyms)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };

	TRY(tracepoint_find_root(machine, &path));
	buffer_append_string(&path, "/available_filter_functions");
	*is_kallsyms = error_discard(
		machine->read(machine, buffer_string(&path), MAX_FUNCTION_LIST_BYTES, list));
	if (!*is_kallsyms)
		return NULL;
	buffer_clear(list);
	return machine->read(machine, "/proc/kallsyms", MAX_FUNCTION_LIST_BYTES, list);
}

/* Lines are "NAME [MODULE]", and in kallsyms start with "ADDRESS TYPE". Null if it is no code. */
static char *function_in_line(char *line, bool is_kallsyms)
{
	if (is_kallsyms) {
		line += strcspn(line, " ");
		if (!text_starts_with(line, " t ") && !text_starts_with(line, " T "))
			return NULL;
		line += strlen(" t ");
	}
	line[strcspn(line, " \t")] = '\0';
	return !*line || text_starts_with(line, "__ftrace_invalid") ? NULL : line;
}

static struct sonde_error *match_kernel_functions(const struct machine *machine,
						  struct probe_search *search)
{
	CLEANUP(buffer_free) struct buffer list = { 0 };
	bool is_kallsyms;

	TRY(read_kernel_functions(machine, &list, &is_kallsyms));
	for (char *rest = list.bytes.count ? list.bytes.items : NULL; rest;) {
		const char *name = function_in_line(strsep(&rest, "\n"), is_kallsyms);

		if (!name || fnmatch(search->pattern, name, 0) != 0)
			continue;
		name = arena_strdup(search->arena, name);
		TRY(name ? vec_push(&search->sites, (struct probe_site){ name })
			 : error_no_memory());
	}
	return NULL;
}

static struct sonde_error *search_kernel(const struct machine *machine, struct probe_search *search)
{
	struct machine_identity identity;

	TRY(machine->identify(machine, &identity));
	search->arch = arch_from_name(identity.architecture);
	if (probe_has_wildcards(search->pattern))
		return match_kernel_functions(machine, search);
	return vec_push(&search->sites, (struct probe_site){ search->pattern });
}

static struct sonde_error *search_program(const struct machine *machine,
					  struct probe_search *search)
{
	const char *colon = strchr(search->pattern, ':');

	if (!colon || colon == search->pattern || !colon[1])
		return error_new(SONDE_ERROR_USAGE, "it is written %s",
				 search->kind == EVENT_USDT ? "usdt:PATH:PROVIDER:NAME"
							    : "uprobe:PATH:FUNCTION");
	search->path = arena_strndup(search->arena, search->pattern, colon - search->pattern);
	search->pattern = colon + 1;
	if (!search->path)
		return error_no_memory();
	if (!machine->search_program)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "only the sonde command reads the symbols of programs");
	return machine->search_program(machine, search);
}

static int compare_sites(const void *left, const void *right)
{
	const struct probe_site *a = left, *b = right;

	return strcmp(a->name, b->name) ?: COMPARE(a->offset, b->offset);
}

struct sonde_error *probe_search(const struct machine *machine, const char *name,
				 struct arena *arena, struct probe_search *search)
{
	*search = (struct probe_search){ probe_kind_of(name), arena,
					 .pattern = strchr(name, ':') + 1 };
	if (search->kind >= EVENT_UPROBE)
		TRY(search_program(machine, search));
	else if (!*search->pattern || strpbrk(search->pattern, " \t#"))
		return error_new(SONDE_ERROR_USAGE, "it is written %s:FUNCTION",
				 probe_prefixes[search->kind]);
	else
		TRY(search_kernel(machine, search));
	vec_sort(&search->sites, compare_sites);
	return NULL;
}

const char *probe_site_name(const struct probe_search *search, const struct probe_site *site)
{
	return arena_printf(search->arena, "%s:%s%s%s", probe_prefixes[search->kind],
			    search->path ?: "", search->path ? ":" : "", site->name);
}

static void append_place(const struct probe_search *search, const struct probe_site *site,
			 struct buffer *text)
{
	if (search->path)
		buffer_printf(text, "0x%" PRIx64, site->offset);
	else
		buffer_append_string(text, site->name);
	if (site->semaphore_offset)
		buffer_printf(text, "(0x%" PRIx64 ")", site->semaphore_offset);
}

/* For the @count sites from @first on, which have one name. */
static struct sonde_error *add_event(const struct probe_search *search,
				     const struct probe_site *first, size_t count,
				     const char *arguments, event_vec *events)
{
	CLEANUP(buffer_free) struct buffer sites = { 0 };
	struct probe_arguments wanted = { search, first, count, arguments };

	/* The kernel knows its own functions by name alone. */
	for (size_t i = 0; i < (search->path ? count : 1); i++) {
		append_place(search, &first[i], &sites);
		TRY(probe_arguments_append(&wanted, &first[i], &sites));
		buffer_append_string(&sites, "\n");
	}
	TRY(buffer_check(&sites));

	struct event event = {
		.name = probe_site_name(search, first),
		.attr.type = PERF_TYPE_TRACEPOINT,
		.request = events->count,
		.generic_type = PERF_TYPE_TRACEPOINT,
		.scale = 1,
		.unit = "",
		.probe = { search->kind, arena_strdup(search->arena, buffer_string(&sites)),
			   search->path, search->inode },
	};

	return event.name && event.probe.sites ? vec_push(events, event) : error_no_memory();
}

static struct sonde_error *explain_no_match(const struct probe_search *search)
{
	return error_new(SONDE_ERROR_OTHER, "%s has no such %s\n`sonde list '%s:%s%s*'` shows %s",
			 search->path ?: "the kernel",
			 search->kind == EVENT_USDT ? "marker" : "function",
			 probe_prefixes[search->kind], search->path ?: "", search->path ? ":" : "",
			 search->kind == EVENT_USDT ? "those that it has"
						    : "those that were not inlined or stripped");
}

static struct sonde_error *add_events(const struct probe_search *search, const char *arguments,
				      event_vec *events)
{
	const struct probe_site *sites = search->sites.items;

	for (size_t first = 0, end; first < search->sites.count; first = end) {
		const char *defect = NULL;

		for (end = first;
		     end < search->sites.count && strcmp(sites[end].name, sites[first].name) == 0;
		     end++)
			defect = defect ?: sites[end].defect;
		if (defect && !probe_has_wildcards(search->pattern))
			return error_new(SONDE_ERROR_UNSUPPORTED, "%s", defect);
		if (defect)
			continue;
		if (events->count == MAX_MATCHES)
			return error_new(SONDE_ERROR_LIMIT, "it matches more than %d places",
					 MAX_MATCHES);
		TRY(add_event(search, &sites[first], end - first, arguments, events));
	}
	return events->count ? NULL : explain_no_match(search);
}

struct sonde_error *probe_resolve(const struct machine *machine, const char *text,
				  struct arena *arena, event_vec *events)
{
	CLEANUP(probe_search_free) struct probe_search search = { 0 };
	char *name = arena_strdup(arena, text);

	if (!name)
		return error_no_memory();

	/* A path may have parentheses of its own. */
	char *after_path = strchr(name, ':') + 1;

	if (probe_kind_of(name) >= EVENT_UPROBE)
		after_path += strcspn(after_path, ":");

	char *arguments = strchr(after_path, '(');

	if (arguments && !text_ends_with(arguments, ")"))
		return error_new(SONDE_ERROR_USAGE, "its arguments lack their closing )");
	if (arguments) {
		arguments[strlen(arguments) - 1] = '\0';
		*arguments++ = '\0';
	}
	TRY(probe_search(machine, name, arena, &search));
	return add_events(&search, arguments, events);
}

/* Of a module's function or an address, and without kallsyms, nothing is claimed. */
static bool kernel_lacks_function(const char *site)
{
	CLEANUP(buffer_free) struct buffer list = { 0 };
	struct slice wanted = { site, strcspn(site, "+ \n") };

	if (isdigit((unsigned char)*site) || memchr(site, ':', wanted.length) ||
	    error_discard(file_read("/proc/kallsyms", MAX_FUNCTION_LIST_BYTES, &list)) ||
	    !list.bytes.count)
		return false;
	for (char *rest = list.bytes.items; rest;) {
		const char *name = function_in_line(strsep(&rest, "\n"), true);

		if (name && equal_slice(slice_of(name), wanted))
			return false;
	}
	return true;
}

/* Consumes @error, which is the kernel's answer to a definition. */
static struct sonde_error *explain_refusal(const struct event *event, struct sonde_error *error)
{
	int errnum = sonde_error_errno(error);
	const char *reason = NULL;

	/* Newer kernels give a missing function no error of its own. */
	if (!event->probe.path &&
	    (errnum == ENOENT || (errnum == EINVAL && kernel_lacks_function(event->probe.sites))))
		reason = "the kernel has no such function, or has inlined it everywhere\n"
			 "`sonde list 'kprobe:*PART*'` shows those that it has";
	else if (errnum == EADDRNOTAVAIL)
		reason = "the kernel has several functions of that name";
	else if (errnum == EINVAL || errnum == EILSEQ || errnum == E2BIG)
		reason = "the kernel allows no probe there, or does not accept its arguments\n"
			 "the file error_log in tracefs says which";
	if (!reason)
		return error;
	sonde_error_free(error);
	return error_new(SONDE_ERROR_OTHER, "%s", reason);
}

static struct sonde_error *define_in_program(const struct event_probe *probe,
					     struct dynamic_probes *uprobes, uint64_t *id)
{
	CLEANUP(closep) int fd = program_open(probe->path);
	struct stat status;

	/* In another build the offset may be in the middle of an instruction. */
	if (fd < 0 || fstat(fd, &status) < 0 || status.st_ino != probe->inode)
		return error_new(SONDE_ERROR_OTHER, "%s has been removed or replaced", probe->path);
	return uprobes_define(uprobes, fd, probe->sites, id);
}

struct sonde_error *probe_define(struct event *event, struct dynamic_probes *kprobes,
				 struct dynamic_probes *uprobes)
{
	const struct event_probe *probe = &event->probe;
	uint64_t id = 0;

	TRY(probe->path ? uprobes_open(uprobes) : kprobes_open(kprobes));

	struct sonde_error *error =
		probe->path ? define_in_program(probe, uprobes, &id)
			    : kprobes_define(kprobes, probe->kind == EVENT_KRETPROBE, probe->sites,
					     &id);

	event->attr.config = id;
	return error ? explain_refusal(event, error) : NULL;
}
