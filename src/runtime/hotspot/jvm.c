#include "runtime/hotspot/jvm.h"

#include "base/clock.h"

/*
 * To deceive, code that was running would have to be retired, collected, and replaced at the same
 * address by code that is then sampled, all within this time and within a small share of its age.
 */
#define MAX_UNCHECKED_NS (200 * NS_PER_MS)

/* Samples may be on another clock, so a snapshot also ends with age. */
#define MAX_ROUND_NS (10 * NS_PER_MS)

enum {
	CHECKS_PER_AGE = 16,
	/* No structure that is copied whole is larger. */
	MAX_TYPE_BYTES = 1024,
};

void jvm_free(struct jvm *jvm)
{
	snapshot_free(&jvm->snapshot);
}

static bool is_sane_size(uint64_t size_bytes)
{
	return size_bytes && size_bytes <= MAX_TYPE_BYTES;
}

bool jvm_is_walkable(const struct hotspot_layout *layout)
{
	const uint64_t *at = layout->fields;
	const bool *has = layout->has;

	return hotspot_layout_covers(layout, HOTSPOT_WALKING_FIELD_COUNT) &&
	       (has[NMETHOD_IMMUTABLE] ? has[BLOB_CODE] && has[NMETHOD_SCOPES]
				       : has[BLOB_CODE_ADDRESS] && has[NMETHOD_SCOPES_ADDRESS]) &&
	       (has[NMETHOD_METADATA] || has[BLOB_MUTABLE]) && is_sane_size(at[PC_BYTES]) &&
	       is_sane_size(at[NMETHOD_BYTES]) && is_sane_size(at[METHOD_CONSTANT_BYTES]);
}

static struct sonde_error *refuse_version(void)
{
	return error_new(SONDE_ERROR_UNSUPPORTED, "sonde reads the stacks of JDK %d to %d",
			 HOTSPOT_OLDEST_VERSION, HOTSPOT_NEWEST_VERSION);
}

struct sonde_error *jvm_learn(struct jvm *jvm, const struct runtime_reader *reader,
			      const struct arch *arch)
{
	const struct runtime_image *image = &reader->image;
	const uint64_t *at = jvm->layout.fields;
	struct memory memory = { image->pid };

	if (arch != &arch_x86_64 && arch != &arch_arm64)
		return error_new(SONDE_ERROR_UNSUPPORTED, "sonde reads Java on x86-64 and arm64");
	if (!jvm->has_layout) {
		if (!hotspot_layout_locate(image->symbols, image->bias, image->pid, &jvm->layout))
			return refuse_version();
		jvm->has_layout = hotspot_layout_read(&jvm->layout);
		if (!jvm->has_layout)
			return NULL;
	}
	if (!jvm_is_walkable(&jvm->layout)) {
		/* The library's initialiser may still be filling in the tables. */
		jvm->has_layout = false;
		return jvm->layout.has[VM_VERSION] && !memory_u32(&memory, at[VM_VERSION])
			       ? NULL
			       : refuse_version();
	}

	uint64_t queue = memory_word(&memory, at[INTERPRETER_QUEUE]);
	uint64_t interpreter = memory_word(&memory, queue + at[QUEUE_START]);
	uint32_t version = memory_u32(&memory, at[VM_VERSION]);

	jvm->interpreter =
		(struct address_range){ interpreter,
					interpreter + memory_u32(&memory, queue + at[QUEUE_SIZE]) };
	jvm->code_cache = (struct address_range){ memory_word(&memory, at[CODE_CACHE_START]),
						  memory_word(&memory, at[CODE_CACHE_END]) };
	jvm->call_stub_return = memory_word(&memory, at[CALL_STUB_RETURN]);
	if (memory.errnum || !jvm->call_stub_return)
		return NULL;
	if (version < HOTSPOT_OLDEST_VERSION || version > HOTSPOT_NEWEST_VERSION)
		return refuse_version();
	TRY(frame_table_add_marker(reader->frames, "[Java frames unknown]", &jvm->unknown));
	jvm->describes_all_code = hotspot_flag_is_on(&jvm->layout, "DebugNonSafepoints");
	jvm->library = runtime_image_code(image);
	jvm->frames = reader->frames;
	jvm->arch = arch;
	jvm->version = version;
	return NULL;
}

/* The interpreter's buffer is cut to size once it is filled, and other code gets the rest. */
static void update_interpreter(struct jvm *jvm)
{
	struct snapshot *snapshot = jvm_snapshot(jvm);
	const uint64_t *at = jvm->layout.fields;
	uint32_t size_bytes = snapshot_u32(snapshot, snapshot_u64(snapshot, at[INTERPRETER_QUEUE]) +
							     at[QUEUE_SIZE]);

	if (size_bytes)
		jvm->interpreter.end = jvm->interpreter.start + size_bytes;
}

void jvm_begin_sample(struct jvm *jvm, const struct sampled_thread *thread)
{
	uint64_t now_ns = clock_monotonic_ns();

	if (thread->time_ns > jvm->round_ns || now_ns - jvm->round_ns >= MAX_ROUND_NS) {
		unloading_watch_look(&jvm->unloading, &jvm->layout);
		jvm->round_ns = clock_monotonic_ns();
		snapshot_begin(&jvm->snapshot, jvm->layout.pid, &(snapshot_forecast){ 0 });
		update_interpreter(jvm);
	}
	/* A thread that is still waiting keeps all that its stack refers to. */
	jvm->sample_ns = thread->timing == READ_ASLEEP ? jvm->round_ns : thread->time_ns;
}

struct snapshot *jvm_snapshot(struct jvm *jvm)
{
	jvm->snapshot.memory.errnum = 0;
	return &jvm->snapshot;
}

bool tenancy_begin(struct tenancy *tenancy, struct jvm *jvm, bool replaces_another)
{
	if (!unloading_watch_look(&jvm->unloading, &jvm->layout))
		return false;
	tenancy->since_ns =
		MAX(jvm->unloading.quiet_since_ns, replaces_another ? jvm->round_ns : 0);
	tenancy->loaded_ns = jvm->round_ns;
	return true;
}

/* A collection frees its garbage some time after it has started, so it makes everything new. */
bool tenancy_is_due(const struct tenancy *tenancy, const struct jvm *jvm)
{
	uint64_t new_ns = MAX(tenancy->loaded_ns, jvm->unloading.quiet_since_ns);
	uint64_t age_ns = tenancy->checked_ns - MIN(new_ns, tenancy->checked_ns);

	return jvm->round_ns - tenancy->checked_ns > MIN(age_ns / CHECKS_PER_AGE, MAX_UNCHECKED_NS);
}

void tenancy_renew(struct tenancy *tenancy, const struct jvm *jvm)
{
	tenancy->checked_ns = jvm->round_ns;
}

bool tenancy_covers_sample(const struct tenancy *tenancy, const struct jvm *jvm)
{
	return jvm->sample_ns >= tenancy->since_ns;
}

bool jvm_succeeds(struct jvm *jvm, struct sonde_error *error)
{
	if (jvm->error)
		return !error_discard(error);
	jvm->error = error;
	return !error;
}

/* Up to five bytes, of which a low one is the last. From JDK 20, no byte is 0. */
uint32_t jvm_decode_number(const struct jvm *jvm, struct cursor *stream)
{
	uint32_t excluded = jvm->version >= 20, sum = 0;

	for (unsigned int i = 0; i < 5; i++) {
		uint32_t byte = cursor_u8(stream);

		sum += (byte - excluded) << 6 * i;
		if (byte < 192)
			break;
	}
	return stream->failed ? 0 : sum;
}
