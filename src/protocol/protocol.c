#include "protocol/protocol.h"

#include <limits.h>

enum {
	MAX_ITEMS = 1 << 20,
	MAX_READINGS = 1 << 21,
	MAX_LABEL_LENGTH = 64,
	MAX_EXIT_STATUS = 255,
};

const char *const measurement_kind_names[] = { "stat", "record", NULL };

static void wire_ids(struct wire *wire, int_vec *ids)
{
	WIRE_VEC(wire, ids, MAX_ITEMS);
	vec_for_each (id, ids)
		WIRE_NUMBER(wire, *id);
}

static void wire_probe(struct wire *wire, struct event_probe *probe)
{
	WIRE_NUMBER(wire, probe->kind);
	wire_string(wire, &probe->sites);
	wire_optional_string(wire, &probe->path);
	WIRE_NUMBER(wire, probe->inode);
	wire_require(wire, probe->kind < EVENT_PROBE_KINDS);
}

/* Runs that are kept on devices hold these, so a new fact goes into the spare bits of @traits. */
static void wire_event(struct wire *wire, struct event *event)
{
	unsigned int traits = event->is_uncore | event->is_unlisted << 1 |
			      event->may_shrink_copy << 2 | !!event->filter << 3 |
			      !!event->probe.kind << 4;

	wire_string(wire, &event->name);
	wire_optional_string(wire, &event->user_only_name);
	wire_struct(wire, &event->attr, sizeof(event->attr));
	WIRE_NUMBER(wire, event->leader);
	WIRE_NUMBER(wire, event->request);
	WIRE_NUMBER(wire, event->generic_type);
	WIRE_NUMBER(wire, event->generic_config);
	wire_optional_string(wire, &event->pmu);
	wire_struct(wire, &event->cpus, sizeof(event->cpus));
	WIRE_NUMBER(wire, event->on_one_core_type);
	WIRE_NUMBER(wire, traits);
	event->is_uncore = traits & 1;
	event->is_unlisted = traits & 2;
	event->may_shrink_copy = traits & 4;
	if (traits & 8)
		wire_string(wire, &event->filter);
	if (traits & 16)
		wire_probe(wire, &event->probe);
	wire_struct(wire, &event->scale, sizeof(event->scale));
	wire_string(wire, &event->unit);
	WIRE_NUMBER(wire, event->precise_max);
	WIRE_NUMBER(wire, event->sample_read);
	WIRE_NUMBER(wire, event->weak_group);
	WIRE_NUMBER(wire, event->settled);
	WIRE_NUMBER(wire, event->forced_user_only);
	WIRE_NUMBER(wire, event->unsupported);
}

/* From here on, what is read lives in the list's arena. */
static void wire_events(struct wire *wire, struct event_list *list)
{
	wire->arena = &list->arena;
	WIRE_NUMBER(wire, list->request_count);
	WIRE_VEC(wire, &list->events, META_MAX_EVENTS);
	wire_require(wire, list->events.count && list->request_count <= META_MAX_EVENTS);
	vec_for_each (event, &list->events) {
		wire_event(wire, event);
		wire_require(wire, event->leader <= (size_t)(event - list->events.items) &&
					   event->request < list->request_count);
	}
}

static void wire_scope(struct wire *wire, struct scope *scope)
{
	wire_ids(wire, &scope->pids);
	wire_ids(wire, &scope->tids);
	WIRE_NUMBER(wire, scope->all_cpus);
	wire_struct(wire, &scope->cpus, sizeof(scope->cpus));
	wire_strings(wire, &scope->cgroups);
}

static void wire_command(struct wire *wire, char *const **command)
{
	const char **words = (const char **)*command;
	size_t count = 0;

	while (words && words[count])
		count++;
	count = wire_count(wire, count, MAX_ITEMS);
	if (wire->is_reading && count) {
		words = arena_alloc(wire->arena, (count + 1) * sizeof(*words));
		wire->bytes.failed |= !words;
		*command = (char *const *)words;
	}
	for (size_t i = 0; words && i < count; i++)
		wire_string(wire, &words[i]);
}

static void wire_measure(struct wire *wire, struct measure_options *measure)
{
	WIRE_NUMBER(wire, measure->request.inherit);
	WIRE_NUMBER(wire, measure->split);
	WIRE_NUMBER(wire, measure->runs);
	WIRE_NUMBER(wire, measure->exact);
	WIRE_NUMBER(wire, measure->timeout_ns);
	WIRE_NUMBER(wire, measure->interval_ns);
	WIRE_NUMBER(wire, measure->interval_limit);
}

void wire_measurement(struct wire *wire, struct measurement *measurement)
{
	struct plan *plan = &measurement->plan;
	bool supports_runtimes = !plan->no_runtime_support;

	WIRE_NUMBER(wire, measurement->kind);
	wire_require(wire, measurement->kind <= MEASUREMENT_RECORD);
	wire_events(wire, &plan->events);
	wire_scope(wire, &plan->scope);
	wire_command(wire, &plan->command);
	wire_measure(wire, &measurement->measure);
	WIRE_NUMBER(wire, plan->ring_bytes);
	WIRE_NUMBER(wire, plan->duration_ns);
	WIRE_NUMBER(wire, plan->flatten_stacks);
	WIRE_NUMBER(wire, supports_runtimes);
	WIRE_NUMBER(wire, plan->compression_level);
	wire_strings(wire, &plan->command_line);
	/* A run that a device has kept since version 1 of the protocol ends here. */
	if (!wire->is_reading || cursor_left(&wire->input))
		wire_strings(wire, &plan->collectors);
	if (!wire->is_reading || cursor_left(&wire->input))
		WIRE_NUMBER(wire, plan->scope.pids_were_found);
	if (!wire->is_reading || cursor_left(&wire->input))
		WIRE_NUMBER(wire, plan->delay_ns);
	if (!wire->is_reading || cursor_left(&wire->input))
		WIRE_NUMBER(wire, plan->saves_kernel_code);
	if (!wire->is_reading || cursor_left(&wire->input)) {
		wire_optional_string(wire, &plan->scope.app);
		WIRE_NUMBER(wire, plan->scope.outlasts_tasks);
		wire_optional_string(wire, &measurement->cpu_grouping);
		WIRE_NUMBER(wire, measurement->measure.keeps_raw);
	}
	if (!wire->is_reading)
		return;
	plan->no_runtime_support = !supports_runtimes;
	measurement->measure.request.events = &plan->events;
	measurement->measure.request.scope = &plan->scope;
	measurement->measure.request.command = plan->command;
}

struct measurement measurement_of_counts(const struct measure_options *options)
{
	const struct count_request *request = &options->request;

	return (struct measurement){ MEASUREMENT_STAT,
				     { *request->events, *request->scope, request->command },
				     *options };
}

void measurement_free(struct measurement *measurement)
{
	plan_free(&measurement->plan);
}

static void wire_place(struct wire *wire, struct place *place)
{
	WIRE_NUMBER(wire, place->pid);
	WIRE_NUMBER(wire, place->tid);
	WIRE_NUMBER(wire, place->cpu);
	wire_optional_string(wire, &place->cgroup);
	wire_require(wire, place->cpu >= -1 && place->cpu < CPU_SET_LIMIT);
}

static void wire_layout(struct wire *wire, struct layout_copy *copy)
{
	wire_events(wire, &copy->events);
	WIRE_VEC(wire, &copy->places, MAX_READINGS / MAX(copy->events.events.count, 1));
	vec_for_each (place, &copy->places)
		wire_place(wire, place);
	wire_strings(wire, &copy->thread_names);
	wire_struct(wire, &copy->layout.online_cpus, sizeof(copy->layout.online_cpus));
	wire_require(wire, copy->places.count && (!copy->thread_names.count ||
						  copy->thread_names.count == copy->places.count));
}

void wire_put_layout(struct wire *wire, const struct count_layout *layout)
{
	struct layout_copy borrowed = {
		.layout = *layout,
		.events = *layout->events,
		.places = { (struct place *)layout->places, layout->place_count },
		.thread_names = { (const char **)layout->thread_names,
				  layout->thread_names ? layout->place_count : 0 },
	};

	wire_layout(wire, &borrowed);
}

void wire_get_layout(struct wire *wire, struct layout_copy *copy)
{
	layout_copy_free(copy);
	wire_layout(wire, copy);
	copy->layout.events = &copy->events;
	copy->layout.places = copy->places.items;
	copy->layout.place_count = copy->places.count;
	copy->layout.thread_names = copy->thread_names.count ? copy->thread_names.items : NULL;
}

void layout_copy_free(struct layout_copy *copy)
{
	event_list_free(&copy->events);
	vec_free(&copy->places);
	vec_free(&copy->thread_names);
}

void wire_readings(struct wire *wire, struct sonde_reading *readings, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		WIRE_NUMBER(wire, readings[i].count);
		WIRE_NUMBER(wire, readings[i].enabled_ns);
		WIRE_NUMBER(wire, readings[i].running_ns);
	}
}

static void wire_exit_status(struct wire *wire, int *status)
{
	WIRE_NUMBER(wire, *status);
	wire_require(wire, *status >= 0 && *status <= MAX_EXIT_STATUS);
}

void wire_outcome(struct wire *wire, struct count_outcome *outcome)
{
	wire_exit_status(wire, &outcome->command.exit_status);
	WIRE_NUMBER(wire, outcome->command.signal);
	WIRE_NUMBER(wire, outcome->command.user_ns);
	WIRE_NUMBER(wire, outcome->command.system_ns);
	WIRE_NUMBER(wire, outcome->command.peak_memory_bytes);
	WIRE_NUMBER(wire, outcome->interrupted);
}

/* A string that goes into a record of perf.data, and so has to be short. */
static void wire_name(struct wire *wire, const char **name)
{
	wire_string(wire, name);
	wire_require(wire, strlen(*name) < PATH_MAX);
}

static void wire_build_id(struct wire *wire, struct build_id *id)
{
	wire_struct(wire, id, sizeof(*id));
	wire_require(wire, id->size <= BUILD_ID_MAX_BYTES);
}

static void wire_meta_events(struct wire *wire, struct meta *meta)
{
	WIRE_VEC(wire, &meta->events, META_MAX_EVENTS);
	wire_require(wire, meta->events.count);
	vec_for_each (event, &meta->events) {
		size_t index = event - meta->events.items;

		wire_struct(wire, &event->attr, sizeof(event->attr));
		wire_name(wire, &event->name);
		WIRE_NUMBER(wire, event->group_size);
		wire_require(wire, event->group_size <= meta->events.count - index);
		WIRE_VEC(wire, &event->ids, MAX_ITEMS);
		vec_for_each (id, &event->ids) {
			WIRE_NUMBER(wire, *id);
			if (wire->is_reading)
				wire->bytes.failed |= error_discard(
					index_map_set(&meta->event_of_id, *id, index));
		}
	}
}

static void wire_meta_lists(struct wire *wire, struct meta *meta)
{
	WIRE_VEC(wire, &meta->binaries, MAX_ITEMS);
	vec_for_each (binary, &meta->binaries) {
		wire_name(wire, &binary->path);
		wire_build_id(wire, &binary->build_id);
		WIRE_NUMBER(wire, binary->in_kernel);
	}
	WIRE_VEC(wire, &meta->pmus, MAX_ITEMS);
	vec_for_each (pmu, &meta->pmus) {
		wire_name(wire, &pmu->name);
		WIRE_NUMBER(wire, pmu->type);
	}
	WIRE_VEC(wire, &meta->nodes, MAX_ITEMS);
	vec_for_each (node, &meta->nodes) {
		WIRE_NUMBER(wire, node->number);
		wire_name(wire, &node->cpus);
	}
	WIRE_VEC(wire, &meta->facts, MAX_ITEMS);
	vec_for_each (fact, &meta->facts) {
		wire_name(wire, &fact->key);
		wire_name(wire, &fact->value);
	}
}

void wire_meta(struct wire *wire, struct meta *meta)
{
	wire->arena = &meta->arena;
	wire_meta_events(wire, meta);
	wire_meta_lists(wire, meta);
	wire_name(wire, &meta->hostname);
	wire_name(wire, &meta->os_release);
	wire_name(wire, &meta->arch);
	wire_name(wire, &meta->recorder_version);
	wire_optional_string(wire, &meta->cpu_description);
	wire_optional_string(wire, &meta->cpuid);
	WIRE_NUMBER(wire, meta->cpus_available);
	WIRE_NUMBER(wire, meta->cpus_online);
	WIRE_NUMBER(wire, meta->memory_kb);
	WIRE_NUMBER(wire, meta->clock.clock_id);
	WIRE_NUMBER(wire, meta->clock.clock_ns);
	WIRE_NUMBER(wire, meta->clock.wall_ns);
	wire_bytes(wire, &meta->tracing_data, &meta->tracing_data_bytes);
}

static void wire_text_field(struct wire *wire, char *text, size_t size_bytes)
{
	const char *string = text;

	wire_string(wire, &string);
	if (wire->is_reading)
		snprintf(text, size_bytes, "%s", string);
}

void wire_identity(struct wire *wire, struct machine_identity *identity)
{
	wire_text_field(wire, identity->architecture, sizeof(identity->architecture));
	wire_text_field(wire, identity->kernel_release, sizeof(identity->kernel_release));
	WIRE_NUMBER(wire, identity->is_android);
}

void wire_file_request(struct wire *wire, struct file_request *request)
{
	struct mmap_record *mapping = &request->mapping;

	WIRE_NUMBER(wire, request->kind);
	if (request->kind != FILE_MAPPED)
		return;
	WIRE_NUMBER(wire, mapping->pid);
	WIRE_NUMBER(wire, mapping->tid);
	WIRE_NUMBER(wire, mapping->start);
	WIRE_NUMBER(wire, mapping->size_bytes);
	wire_string(wire, &mapping->path);
	wire_build_id(wire, &mapping->build_id);
	WIRE_NUMBER(wire, mapping->device_major);
	WIRE_NUMBER(wire, mapping->device_minor);
	WIRE_NUMBER(wire, mapping->inode);
	WIRE_NUMBER(wire, mapping->inode_generation);
}

void wire_detached_states(struct wire *wire, detached_state_vec *states)
{
	WIRE_VEC(wire, states, MAX_ITEMS);
	vec_for_each (state, states) {
		wire_string(wire, &state->label);
		WIRE_NUMBER(wire, state->kind);
		WIRE_NUMBER(wire, state->phase);
		wire_require(wire,
			     state->kind <= MEASUREMENT_RECORD && state->phase <= DETACHED_FAILED);
		WIRE_NUMBER(wire, state->is_paused);
		WIRE_NUMBER(wire, state->elapsed_ns);
		wire_exit_status(wire, &state->exit_status);
		wire_string(wire, &state->failure);
	}
}

struct sonde_error *detached_check_label(const char *label)
{
	size_t length = strlen(label);

	if (length && length <= MAX_LABEL_LENGTH && label[0] != '.' && !strchr(label, '/'))
		return NULL;
	return error_new(SONDE_ERROR_USAGE,
			 "'%s' cannot be a label\n"
			 "a label has 1 to %d bytes, no slash, and no dot at its start",
			 label, MAX_LABEL_LENGTH);
}
