#include "runtime/v8/code.h"

#include <errno.h>

#include "base/clock.h"
#include "runtime/v8/exits.h"

/* If other code was seen in its place this recently, earlier samples may be of either. */
#define RECENT_NS (50 * NS_PER_MS)
#define SETTLED_AGE_NS (250 * NS_PER_MS)
#define MAX_UNCHECKED_NS NS_PER_SECOND

/* Offsets that no symbol gives. */
enum {
	STREAM_CODE = 8,
	STREAM_RELOCATIONS = 16,
	STREAM_BODY_SIZE = 24,
	CODE_STREAM = 32,
	CODE_START = 40,
	SHARED_DATA = 8,
	WRAPPER_SHARED = 8,
	INTERPRETER_DATA_BYTECODE = 8,
};

/* Indexes in the deoptimisation data, from that of the inlinings. */
enum {
	DEOPT_NUMBER = -2,
	DEOPT_SHARED = -1,
	DEOPT_EXITS_START = 1,
	/* Each exit then has three items, of which this is the first one's offset in the code. */
	DEOPT_FIRST_EXIT = 6,
	DEOPT_EXIT_ITEMS = 3,
};

enum {
	CODE_KIND_MASK = 0xf,
	CODE_ALIGNMENT = 32,
	/*
	 * The search for the start of code goes back by pages, and only huge functions need many.
	 */
	SEARCH_STEP_BYTES = 4096,
	MAX_CODE_BYTES = 1 << 20,
	/*
	 * Of code and of bytecode: the map and the pointers, and nothing that changes as it runs.
	 */
	HEADER_BYTES = 40,
	IDENTITY_BYTES = HEADER_BYTES + (V8_IDENTITY_PIECES - 1) * sizeof(uint32_t),
	/* An InliningPosition: where the call is, the index of the function, and padding. */
	INLINING_BYTES = 16,
	MAX_INLININGS = 1024,
	MAX_KEPT_BYTES = 32 << 20,
	CHECKS_PER_AGE = 4,
};

static void v8_code_free(struct v8_code *code)
{
	if (!code)
		return;
	vec_free(&code->positions);
	vec_free(&code->inlinings);
	vec_free(&code->frameless);
	free(code);
}
DEFINE_CLEANUP(struct v8_code, v8_code_free)

void v8_codes_free(struct v8_codes *codes)
{
	vec_for_each (code, &codes->known)
		v8_code_free(*code);
	vec_free(&codes->known);
	v8_functions_free(&codes->functions);
	codes->size_bytes = 0;
}

void v8_codes_trim(struct v8_codes *codes)
{
	if (codes->size_bytes + codes->functions.size_bytes > MAX_KEPT_BYTES)
		v8_codes_free(codes);
}

static struct cursor cursor_of(const struct buffer *buffer)
{
	return cursor_over(buffer->bytes.items, buffer->bytes.count);
}

static size_t index_of(const struct v8_codes *codes, uint64_t address)
{
	return PARTITION_POINT(i, codes->known.count, codes->known.items[i]->range.end <= address);
}

static struct v8_code *find_known(const struct v8_codes *codes, uint64_t address)
{
	size_t index = index_of(codes, address);

	return index < codes->known.count && range_holds(codes->known.items[index]->range, address)
		       ? codes->known.items[index]
		       : NULL;
}

/* Takes *@code, in place of all that it overlaps. */
static struct sonde_error *keep(struct v8_codes *codes, struct v8_code **code)
{
	size_t first = index_of(codes, (*code)->range.start), past = first;

	TRY(vec_reserve(&codes->known, 1));

	struct v8_code *kept = TAKE(*code);

	for (; past < codes->known.count && codes->known.items[past]->range.start < kept->range.end;
	     past++) {
		struct v8_code *old = codes->known.items[past];

		if (old->checked_ns + RECENT_NS > kept->found_ns &&
		    !v8_function_equal(&old->function, &kept->function))
			kept->trusted_from_ns = kept->found_ns;
		v8_code_free(old);
	}
	codes->size_bytes += sizeof(*kept) + kept->positions.capacity * sizeof(struct v8_position) +
			     kept->inlinings.capacity * sizeof(struct v8_inlining);
	return vec_splice(&codes->known, first, past - first, &kept, 1);
}

static struct sonde_error *code_new(struct v8_code **code)
{
	uint64_t now_ns = clock_monotonic_ns();

	*code = malloc(sizeof(**code));
	if (!*code)
		return error_no_memory();
	**code = (struct v8_code){ .kind = V8_STUB, .found_ns = now_ns, .checked_ns = now_ns };
	return NULL;
}

/* It is the header of @object and these witnesses, up to the first that is missing. */
static void set_identity(struct v8_code *code, const struct v8_object *object,
			 struct v8_witness own, struct v8_witness second)
{
	const struct v8_witness witnesses[] = { own, second, code->function.script_number };
	uint8_t bytes[IDENTITY_BYTES], *end = mempcpy(bytes, object->bytes, HEADER_BYTES);

	code->identity[0] = (struct iovec){ (void *)(uintptr_t)object->address, HEADER_BYTES };
	for (size_t i = 0; i < ARRAY_SIZE(witnesses) && witnesses[i].address; i++) {
		code->identity[1 + i] =
			(struct iovec){ (void *)(uintptr_t)witnesses[i].address, sizeof(uint32_t) };
		end = mempcpy(end, &witnesses[i].value, sizeof(uint32_t));
	}
	code->identity_hash = hash_bytes(bytes, end - bytes);
}

/*
 * Code that has lasted, and still runs for the same closure, is checked less often. For that to go
 * wrong, a collection would have to replace both, and at the same addresses.
 */
static bool is_settled(const struct v8_code *code, uint64_t closure, uint64_t time_ns)
{
	uint64_t age_ns = code->checked_ns - code->found_ns;
	uint64_t pause_ns =
		age_ns < SETTLED_AGE_NS ? 0 : MIN(age_ns / CHECKS_PER_AGE, MAX_UNCHECKED_NS);

	return closure && closure == code->closure && !code->missed_ns &&
	       time_ns <= code->checked_ns + pause_ns;
}

/* One check serves all the samples that were taken before it. */
static bool is_current(const struct v8_codes *codes, struct v8_code *code, uint64_t time_ns)
{
	struct memory memory = { codes->functions.heap->pid };
	uint8_t bytes[IDENTITY_BYTES];

	if (time_ns <= code->checked_ns)
		return true;
	if (code->missed_ns)
		return false;

	uint64_t now_ns = clock_monotonic_ns();
	size_t size_bytes = memory_read_pieces(&memory, code->identity, ARRAY_SIZE(code->identity),
					       bytes, sizeof(bytes));

	if (memory.errnum != ESRCH && hash_bytes(bytes, size_bytes) != code->identity_hash)
		code->missed_ns = now_ns;
	else
		code->checked_ns = now_ns;
	return !code->missed_ns;
}

/* Yields @code, which may be null, if it is likely to have been there at @time_ns. */
static struct v8_code *if_there(struct v8_code *code, uint64_t time_ns)
{
	if (!code || time_ns < code->trusted_from_ns)
		return NULL;
	return !code->missed_ns || time_ns < code->checked_ns ? code : NULL;
}

/* The closure's own type is not asked for: one that has moved still has its fields for a while. */
static uint64_t shared_of(const struct v8_heap *heap, uint64_t closure)
{
	uint64_t field = v8_address(closure) + heap->layout->at[V8_FUNCTION_SHARED];

	return v8_is_pointer(closure) ? memory_u64(&(struct memory){ heap->pid }, field) : 0;
}

struct v8_hint v8_read_hint(struct v8_heap *heap, uint64_t closure)
{
	struct v8_object shared = v8_read(heap, shared_of(heap, closure));

	if (!v8_is(heap, &shared, V8_TYPE_SHARED))
		return (struct v8_hint){ 0 };
	return (struct v8_hint){ shared.address,
				 !v8_is_pointer(v8_field(heap, &shared, SHARED_DATA)) };
}

/* The bytecode that a function's data, or baseline code, leads to. */
static struct v8_object unwrap_bytecode(struct v8_heap *heap, uint64_t pointer)
{
	struct v8_object object = v8_read(heap, pointer);

	if (v8_is(heap, &object, V8_TYPE_CODE))
		object = v8_read(heap, v8_field(heap, &object, heap->layout->at[V8_CODE_DATA]));
	if (v8_is(heap, &object, V8_TYPE_INTERPRETER_DATA))
		object = v8_read(heap, v8_field(heap, &object, INTERPRETER_DATA_BYTECODE));
	return object;
}

/* What comes before the first entry of a table belongs to the function's first line. */
static struct sonde_error *start_positions(struct v8_code *code, bool has_table)
{
	return vec_push(&code->positions,
			(struct v8_position){ 0, has_table ? code->function.start : V8_NO_OFFSET });
}

/* Bytecode does not lead to its function, but a function that leads to it is the right one. */
static struct sonde_error *load_bytecode(struct v8_codes *codes, struct v8_frame_slots slots)
{
	struct v8_heap *heap = codes->functions.heap;
	const uint32_t *at = heap->layout->at;
	struct v8_object shared = v8_read(heap, shared_of(heap, slots.closure));
	CLEANUP(v8_code_freep) struct v8_code *code = NULL;
	CLEANUP(buffer_free) struct buffer table = { 0 };
	struct v8_function function;

	if (!v8_is(heap, &shared, V8_TYPE_SHARED))
		return NULL;

	struct v8_object array = unwrap_bytecode(heap, v8_field(heap, &shared, SHARED_DATA));
	uint32_t length = v8_integer(v8_field(heap, &array, V8_ARRAY_LENGTH));

	if (!v8_is(heap, &array, V8_TYPE_BYTECODE) || array.address != v8_address(slots.bytecode))
		return NULL;
	TRY(v8_function_read(&codes->functions, shared.address + 1, &function));
	if (!function.name)
		return NULL;
	TRY(code_new(&code));
	code->kind = V8_BYTECODE;
	code->range = (struct address_range){ array.address,
					      array.address + at[V8_BYTECODE_DATA] + length };
	code->function = function;
	set_identity(code, &array, v8_witness_at(heap, &shared, at[V8_SHARED_SCRIPT]),
		     function.number);
	if (!v8_read_byte_array(heap, v8_field(heap, &array, at[V8_BYTECODE_POSITIONS]), &table))
		buffer_clear(&table);
	TRY(start_positions(code, table.bytes.count));
	TRY(v8_positions_decode(heap->layout, cursor_of(&table), &code->positions));
	return keep(codes, &code);
}

static struct v8_code *find_known_bytecode(const struct v8_codes *codes, uint64_t pointer)
{
	struct v8_code *code = find_known(codes, v8_address(pointer));

	return code && code->kind == V8_BYTECODE && code->range.start == v8_address(pointer) ? code
											     : NULL;
}

/*
 * A dead function may lie untouched while its bytecode gives way to a twin's. Only a closure tells.
 */
static bool is_doubted(const struct v8_codes *codes, struct v8_code *code, uint64_t closure,
		       uint64_t time_ns)
{
	if (!closure || code->asked_ns == time_ns)
		return false;
	code->closure = closure;
	code->asked_ns = time_ns;
	return v8_address(shared_of(codes->functions.heap, closure)) != code->function.shared;
}

struct sonde_error *v8_find_bytecode(struct v8_codes *codes, const struct sampled_thread *thread,
				     struct v8_frame_slots slots, struct v8_code **code)
{
	struct v8_code *known = find_known_bytecode(codes, slots.bytecode);

	if (known && is_settled(known, slots.closure, thread->time_ns)) {
		*code = if_there(known, thread->time_ns);
		return NULL;
	}

	bool is_in_doubt = !known || is_doubted(codes, known, slots.closure, thread->time_ns);

	if ((known && !is_current(codes, known, thread->time_ns)) || is_in_doubt) {
		TRY(load_bytecode(codes, slots));
		known = find_known_bytecode(codes, slots.bytecode);
	}
	*code = if_there(known, thread->time_ns);
	return NULL;
}

/* Leaves the function nameless if it fails, as the next one does. */
static struct sonde_error *load_baseline(struct v8_codes *codes,
					 const struct sampled_thread *thread,
					 const struct v8_object *object, uint64_t closure,
					 struct v8_code *code)
{
	struct v8_heap *heap = codes->functions.heap;
	const uint32_t *at = heap->layout->at;
	CLEANUP(buffer_free) struct buffer table = { 0 }, bytes = { 0 };
	struct v8_code *source;

	code->kind = V8_BASELINE;
	code->bytecode =
		unwrap_bytecode(heap, v8_field(heap, object, at[V8_CODE_DATA])).address + 1;
	TRY(v8_find_bytecode(codes, thread, (struct v8_frame_slots){ closure, code->bytecode },
			     &source));
	if (!source)
		return NULL;

	uint64_t start = source->range.start + at[V8_BYTECODE_DATA];

	if (!v8_read_byte_array(heap, v8_field(heap, object, at[V8_CODE_POSITIONS]), &table) ||
	    !v8_read_range(heap, start, source->range.end - start, &bytes))
		return NULL;
	code->function = source->function;
	TRY(start_positions(code, true));
	return v8_positions_of_baseline(heap->layout, cursor_of(&table), cursor_of(&bytes),
					&source->positions, &code->positions);
}

static struct sonde_error *load_inlinings(struct v8_codes *codes, const struct v8_object *data,
					  struct cursor table, struct v8_code *code)
{
	struct v8_heap *heap = codes->functions.heap;
	struct v8_object literals =
		v8_read(heap, v8_item(heap, data, heap->layout->at[V8_DEOPT_LITERALS]));

	while (cursor_left(&table) && code->inlinings.count < MAX_INLININGS) {
		struct cursor entry = cursor_split(&table, INLINING_BYTES);
		struct v8_inlining inlining = { code->function,
						v8_position_unpack(cursor_u64(&entry)) };
		uint32_t index = cursor_u32(&entry);

		/* That stands for the function itself. */
		if (index != UINT32_MAX)
			TRY(v8_function_read(&codes->functions, v8_item(heap, &literals, index),
					     &inlining.function));
		TRY(vec_push(&code->inlinings, inlining));
	}
	return NULL;
}

/* The table of safepoints follows the instructions, and the whole size precedes them. */
static struct sonde_error *load_exits(struct v8_heap *heap, const struct arch *arch,
				      const struct v8_object *data, struct v8_code *code)
{
	const uint32_t *at = heap->layout->at;
	struct v8_object stream = v8_read(heap, code->range.start - at[V8_STREAM_INSTRUCTIONS] + 1);
	uint32_t item_count = v8_integer(v8_field(heap, data, V8_ARRAY_LENGTH));
	CLEANUP(buffer_free) struct buffer relocations = { 0 }, items = { 0 }, body = { 0 };
	CLEANUP(vec_free) u32_vec offsets = { 0 };

	if (!v8_read_byte_array(heap, v8_field(heap, &stream, STREAM_RELOCATIONS), &relocations) ||
	    !v8_read_range(heap, data->address + V8_ARRAY_ITEMS,
			   (uint64_t)item_count * V8_WORD_BYTES, &items) ||
	    !v8_read_range(heap, code->range.start,
			   (uint32_t)v8_field(heap, &stream, STREAM_BODY_SIZE), &body))
		return NULL;

	struct cursor all = cursor_of(&items), safepoints = cursor_of(&body);
	struct cursor instructions = cursor_split(&safepoints, code->range.end - code->range.start);

	for (uint64_t i = at[V8_DEOPT_INLININGS] + DEOPT_FIRST_EXIT; i < item_count;
	     i += DEOPT_EXIT_ITEMS) {
		struct cursor item = cursor_at(&all, i * V8_WORD_BYTES);

		TRY(vec_push(&offsets, v8_integer(cursor_u64(&item))));
	}
	return v8_positions_of_exits(
		arch, &(struct v8_exits){ &relocations, offsets, instructions, safepoints },
		&code->positions);
}

static struct sonde_error *load_optimised(struct v8_codes *codes, const struct arch *arch,
					  const struct v8_object *object, struct v8_code *code,
					  struct v8_witness *number)
{
	struct v8_heap *heap = codes->functions.heap;
	const uint32_t *at = heap->layout->at;
	int64_t index = at[V8_DEOPT_INLININGS];
	struct v8_object data = v8_read(heap, v8_field(heap, object, at[V8_CODE_DATA]));
	uint64_t shared = v8_item(heap, &data, index + DEOPT_SHARED);
	uint32_t exits = v8_integer(v8_item(heap, &data, index + DEOPT_EXITS_START));
	struct v8_object wrapper = v8_read(heap, shared);
	CLEANUP(buffer_free) struct buffer table = { 0 }, inlinings = { 0 };

	code->kind = V8_OPTIMISED;
	*number = v8_witness_at(heap, &data,
				V8_ARRAY_ITEMS + (index + DEOPT_NUMBER) * V8_WORD_BYTES +
					V8_INTEGER_OFFSET);
	if (!v8_read_byte_array(heap, v8_field(heap, object, at[V8_CODE_POSITIONS]), &table) ||
	    !v8_read_byte_array(heap, v8_item(heap, &data, index), &inlinings))
		return NULL;
	if (v8_is(heap, &wrapper, V8_TYPE_SHARED_WRAPPER))
		shared = v8_field(heap, &wrapper, WRAPPER_SHARED);
	TRY(v8_function_read(&codes->functions, shared, &code->function));
	TRY(load_inlinings(codes, &data, cursor_of(&inlinings), code));
	TRY(start_positions(code, table.bytes.count));
	if (!table.bytes.count)
		return load_exits(heap, arch, &data, code);
	TRY(v8_positions_decode(heap->layout, cursor_of(&table), &code->positions));
	/*
	 * Frames of discarded code are made to return to an exit, which the table does not cover.
	 */
	if (exits <= vec_last(&code->positions)->code_offset)
		return NULL;
	return vec_push(&code->positions, (struct v8_position){ exits - 1, V8_NO_OFFSET });
}

/* Finds the Code of the nearest InstructionStream below @address. Each points at the other. */
static bool find_code_object(struct v8_heap *heap, uint64_t address, struct v8_object *object)
{
	const uint32_t *at = heap->layout->at;
	uint64_t header_bytes = at[V8_STREAM_INSTRUCTIONS];
	uint64_t stream = address - address % CODE_ALIGNMENT - header_bytes, page = 0;
	uint64_t words[SEARCH_STEP_BYTES / V8_WORD_BYTES];
	struct memory memory = { heap->pid };

	for (; address - stream < MAX_CODE_BYTES && !memory.errnum; stream -= CODE_ALIGNMENT) {
		if (stream - page >= sizeof(words)) {
			page = stream - stream % sizeof(words);
			memory_read(&memory, page, words, sizeof(words));
		}

		uint64_t map = words[(stream - page) / V8_WORD_BYTES];

		/* Few instructions look like an aligned pointer to user memory. */
		if (map % V8_WORD_BYTES != 1 || map >> 48 || !(map >> 16) ||
		    v8_type_of_map(heap, map) != at[V8_TYPE_STREAM])
			continue;
		*object = v8_read(heap, memory_u64(&memory, stream + STREAM_CODE));
		if (v8_is(heap, object, V8_TYPE_CODE) &&
		    v8_address(v8_field(heap, object, CODE_STREAM)) == stream)
			return v8_field(heap, object, CODE_START) == stream + header_bytes;
	}
	return false;
}

static struct sonde_error *load_machine_code(struct v8_codes *codes,
					     const struct sampled_thread *thread, uint64_t address,
					     uint64_t closure)
{
	struct v8_heap *heap = codes->functions.heap;
	const uint32_t *at = heap->layout->at;
	CLEANUP(v8_code_freep) struct v8_code *code = NULL;
	CLEANUP(buffer_free) struct buffer bytes = { 0 };
	struct v8_witness number = { 0 };
	struct v8_object object;

	if (!find_code_object(heap, address, &object))
		return NULL;

	uint64_t start = v8_field(heap, &object, CODE_START);
	uint32_t size_bytes = v8_field(heap, &object, at[V8_CODE_SIZE]);
	uint32_t kind = v8_field(heap, &object, at[V8_CODE_FLAGS]) & CODE_KIND_MASK;

	if (address - start >= size_bytes || !v8_read_range(heap, start, size_bytes, &bytes))
		return NULL;
	TRY(code_new(&code));
	code->range = (struct address_range){ start, start + size_bytes };
	if (kind == at[V8_KIND_BASELINE])
		TRY(load_baseline(codes, thread, &object, closure, code));
	else if (kind > at[V8_KIND_BASELINE])
		TRY(load_optimised(codes, thread->arch, &object, code, &number));
	if (code->kind != V8_STUB && !code->function.name)
		return NULL;
	set_identity(code, &object,
		     (struct v8_witness){ start - at[V8_STREAM_INSTRUCTIONS] + STREAM_CODE,
					  object.address + 1 },
		     number);
	TRY(v8_find_frameless(thread->arch, cursor_of(&bytes), code->kind == V8_BASELINE,
			      &code->frameless));
	return keep(codes, &code);
}

static struct v8_code *find_known_machine_code(const struct v8_codes *codes, uint64_t address)
{
	struct v8_code *code = find_known(codes, address);

	return code && code->kind != V8_BYTECODE ? code : NULL;
}

struct sonde_error *v8_find_machine_code(struct v8_codes *codes,
					 const struct sampled_thread *thread, uint64_t address,
					 uint64_t closure, struct v8_code **code)
{
	struct v8_code *known = find_known_machine_code(codes, address), *source;
	bool is_good = known && (is_settled(known, closure, thread->time_ns) ||
				 is_current(codes, known, thread->time_ns));

	if (is_good)
		known->closure = closure;

	/* Baseline code is whose its bytecode is. */
	if (is_good && known->kind == V8_BASELINE) {
		struct v8_function function = known->function;

		TRY(v8_find_bytecode(codes, thread,
				     (struct v8_frame_slots){ closure, known->bytecode }, &source));
		if (!source) {
			*code = NULL;
			return NULL;
		}
		is_good = v8_function_equal(&source->function, &function);
		known = find_known_machine_code(codes, address);
		if (known && !is_good)
			known->missed_ns = known->checked_ns;
	}
	if (!is_good) {
		TRY(load_machine_code(codes, thread, address, closure));
		known = find_known_machine_code(codes, address);
	}
	*code = if_there(known, thread->time_ns);
	return NULL;
}

static struct sonde_error *add_frame(struct v8_codes *codes, const struct v8_function *function,
				     struct v8_position *position, u32_vec *frames)
{
	if (!function->name)
		return vec_push(frames, codes->unknown);
	if (!position->frame) {
		struct managed_frame frame = v8_function_frame(function, position->source_offset);

		TRY(frame_table_add(codes->frames, &frame, &position->frame));
	}
	return vec_push(frames, position->frame);
}

struct sonde_error *v8_code_add_frames(struct v8_codes *codes, struct v8_code *code,
				       uint32_t offset, u32_vec *frames)
{
	struct v8_position nowhere = { .source_offset = V8_NO_OFFSET };

	if (code->kind == V8_STUB)
		return NULL;

	struct v8_position *position =
		offset == V8_NO_OFFSET ? &nowhere : v8_positions_find(&code->positions, offset);

	/* A call is numbered after the one that it is in, which also rules out a circle. */
	for (size_t limit = code->inlinings.count; position->inlining;) {
		if (position->inlining > limit) {
			TRY(vec_push(frames, codes->unknown));
			position = &nowhere;
			break;
		}
		limit = position->inlining - 1;
		TRY(add_frame(codes, &code->inlinings.items[limit].function, position, frames));
		position = &code->inlinings.items[limit].call;
	}
	return add_frame(codes, &code->function, position, frames);
}
