#include "perfdata/meta.h"

#include "base/parse.h"

struct sonde_error *meta_add_event(struct meta *meta, const struct perf_event_attr *attr,
				   const char *name)
{
	struct meta_event event = { *attr, name ? arena_strdup(&meta->arena, name) : NULL,
				    .first_sibling = meta->events.count };

	if (name && !event.name)
		return error_no_memory();
	if (meta->events.count == META_MAX_EVENTS)
		return error_new(SONDE_ERROR_LIMIT, "there are more than %d events",
				 META_MAX_EVENTS);
	return vec_push(&meta->events, event);
}

struct sonde_error *meta_add_event_id(struct meta *meta, size_t event, uint64_t id)
{
	TRY(vec_push(&meta->events.items[event].ids, id));
	return index_map_set(&meta->event_of_id, id, event);
}

struct sonde_error *meta_borrow(struct meta *to, const struct meta *from)
{
	*to = (struct meta){
		.hostname = from->hostname,
		.os_release = from->os_release,
		.arch = from->arch,
		.recorder_version = from->recorder_version,
		.cpu_description = from->cpu_description,
		.cpuid = from->cpuid,
		.cpus_available = from->cpus_available,
		.cpus_online = from->cpus_online,
		.memory_kb = from->memory_kb,
		.clock = from->clock,
		.tracing_data = from->tracing_data,
		.tracing_data_bytes = from->tracing_data_bytes,
	};
	vec_for_each (event, &from->events) {
		TRY(meta_add_event(to, &event->attr, event->name));
		vec_last(&to->events)->group_size = event->group_size;
		vec_for_each (id, &event->ids)
			TRY(meta_add_event_id(to, to->events.count - 1, *id));
	}
	TRY(vec_append(&to->binaries, from->binaries.items, from->binaries.count));
	TRY(vec_append(&to->pmus, from->pmus.items, from->pmus.count));
	TRY(vec_append(&to->nodes, from->nodes.items, from->nodes.count));
	return vec_append(&to->facts, from->facts.items, from->facts.count);
}

struct sonde_error *meta_add_binary(struct meta *meta, const char *path,
				    const struct build_id *build_id, bool in_kernel)
{
	struct meta_binary binary = { arena_strdup(&meta->arena, path), *build_id, in_kernel };

	return binary.path ? vec_push(&meta->binaries, binary) : error_no_memory();
}

struct sonde_error *meta_add_fact(struct meta *meta, const char *key, const char *value)
{
	struct meta_fact fact = { arena_strdup(&meta->arena, key),
				  arena_strdup(&meta->arena, value) };

	return fact.key && fact.value ? vec_push(&meta->facts, fact) : error_no_memory();
}

const char *meta_fact(const struct meta *meta, const char *key)
{
	for (size_t i = meta->facts.count; i--;)
		if (strcmp(meta->facts.items[i].key, key) == 0)
			return meta->facts.items[i].value;
	return NULL;
}

uint64_t meta_number(const struct meta *meta, const char *key)
{
	const char *text = meta_fact(meta, key);
	uint64_t number;

	return text && parse_u64(text, &number) ? number : 0;
}

bool meta_event_is_dummy(const struct meta_event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

void meta_free(struct meta *meta)
{
	vec_for_each (event, &meta->events)
		vec_free(&event->ids);
	vec_free(&meta->events);
	index_map_free(&meta->event_of_id);
	vec_free(&meta->binaries);
	vec_free(&meta->pmus);
	vec_free(&meta->nodes);
	vec_free(&meta->facts);
	vec_free(&meta->command_line);
	vec_free(&meta->files);
	buffer_free(&meta->split_record);
	arena_free(&meta->arena);
	*meta = (struct meta){ 0 };
}
