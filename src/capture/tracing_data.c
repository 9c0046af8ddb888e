#include "capture/tracing_data.h"

#include <limits.h>

#include "event/tracepoint.h"
#include "perfdata/build.h"

enum {
	MAX_FORMAT_BYTES = 1 << 20
};

struct collector {
	const struct machine *machine;
	/* Where tracefs is mounted. */
	struct buffer root;
	struct buffer out;
	struct arena arena;
};

static void collector_free(struct collector *collector)
{
	buffer_free(&collector->root);
	buffer_free(&collector->out);
	arena_free(&collector->arena);
}

static void append_terminated(struct buffer *out, const char *string)
{
	buffer_append(out, string, strlen(string) + 1);
}

static struct sonde_error *append_file(struct collector *collector, const char *name)
{
	CLEANUP(buffer_free) struct buffer content = { 0 };
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/events/%s", buffer_string(&collector->root), name);
	TRY(collector->machine->read(collector->machine, path, MAX_FORMAT_BYTES, &content));
	build_u64(&collector->out, content.bytes.count);
	buffer_append(&collector->out, content.bytes.items, content.bytes.count);
	return NULL;
}

/* Each tracepoint stands as a system of its own, which readers accept. */
static struct sonde_error *append_tracepoint(struct collector *collector,
					     const struct meta_event *event)
{
	const char *name;

	TRY(tracepoint_find_name(collector->machine, buffer_string(&collector->root), event->name,
				 event->attr.config, &collector->arena, &name));
	int system_length = strcspn(name, ":");
	const char *path = arena_printf(&collector->arena, "%.*s/%s/format", system_length, name,
					name + system_length + 1);
	if (!path)
		return error_no_memory();
	buffer_append(&collector->out, name, system_length);
	append_terminated(&collector->out, "");
	build_u32(&collector->out, 1);
	return append_file(collector, path);
}

static struct sonde_error *append_preamble(struct collector *collector)
{
	static const char *const headers[] = { "header_page", "header_event" };
	struct buffer *out = &collector->out;

	append_terminated(out, "\x17\x08\x44"
			       "tracing0.6");
	buffer_append(out, (uint8_t[]){ __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__, sizeof(long) }, 2);
	build_u32(out, sysconf(_SC_PAGESIZE));
	for (size_t i = 0; i < ARRAY_SIZE(headers); i++) {
		append_terminated(out, headers[i]);
		TRY(append_file(collector, headers[i]));
	}
	/* None of ftrace's own events. */
	build_u32(out, 0);
	return NULL;
}

/* A field that points at one of the kernel's constant strings is printed by this table. */
static void append_strings(struct collector *collector)
{
	CLEANUP(buffer_free) struct buffer table = { 0 };
	struct buffer *out = &collector->out;
	const char *pointer = "field:const char *";
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/printk_formats", buffer_string(&collector->root));
	if (memmem(buffer_string(out), out->bytes.count, pointer, strlen(pointer)) &&
	    error_discard(
		    collector->machine->read(collector->machine, path, MAX_FORMAT_BYTES, &table)))
		buffer_clear(&table);
	build_u32(out, table.bytes.count);
	buffer_append(out, table.bytes.items, table.bytes.count);
}

struct sonde_error *tracing_data_collect(const struct machine *machine, struct meta *meta)
{
	CLEANUP(collector_free) struct collector collector = { .machine = machine };
	struct buffer *out = &collector.out;
	uint32_t count = 0;

	vec_for_each (event, &meta->events)
		count += event->attr.type == PERF_TYPE_TRACEPOINT;
	if (!count)
		return NULL;

	TRY(tracepoint_find_root(machine, &collector.root));
	TRY(append_preamble(&collector));
	build_u32(out, count);
	vec_for_each (event, &meta->events)
		if (event->attr.type == PERF_TYPE_TRACEPOINT)
			TRY_WRAP(append_tracepoint(&collector, event),
				 "cannot save the format of %s", event->name);
	/* No kernel symbols before those, and no names of commands after them. */
	build_u32(out, 0);
	append_strings(&collector);
	build_u64(out, 0);
	TRY(buffer_check(out));

	meta->tracing_data = arena_copy(&meta->arena, out->bytes.items, out->bytes.count);
	meta->tracing_data_bytes = out->bytes.count;
	return meta->tracing_data ? NULL : error_no_memory();
}
