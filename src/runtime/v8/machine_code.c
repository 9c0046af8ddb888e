/* Reading the machine code of V8's compilers: finding its object, and its functions and lines. */
#include "runtime/v8/exits.h"
#include "runtime/v8/known_code.h"

/* Offsets that no symbol gives. */
enum {
	STREAM_CODE = 8,
	STREAM_RELOCATIONS = 16,
	STREAM_BODY_SIZE = 24,
	CODE_STREAM = 32,
	CODE_START = 40,
	WRAPPER_SHARED = 8,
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
	/* The search for the start of code goes back by pages. Only huge functions need many. */
	SEARCH_STEP_BYTES = 4096,
	MAX_CODE_BYTES = 1 << 20,
	/* An InliningPosition: where the call is, the index of the function, and padding. */
	INLINING_BYTES = 16,
	MAX_INLININGS = 1024,
};

/* If this or load_optimised() cannot read the code, its function is left without a name. */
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
		v8_unwrap_bytecode(heap, v8_field(heap, object, at[V8_CODE_DATA])).address + 1;
	TRY(v8_find_bytecode(codes, thread, (struct v8_frame_slots){ closure, code->bytecode },
			     &source));
	if (!source)
		return NULL;

	uint64_t start = source->range.start + at[V8_BYTECODE_DATA];

	if (!v8_read_byte_array(heap, v8_field(heap, object, at[V8_CODE_POSITIONS]), &table) ||
	    !v8_read_range(heap, start, source->range.end - start, &bytes))
		return NULL;
	code->function = source->function;
	TRY(v8_code_start_positions(code, true));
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
	TRY(v8_code_start_positions(code, table.bytes.count));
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
	TRY(v8_code_new(&code));
	code->range = (struct address_range){ start, start + size_bytes };
	if (kind == at[V8_KIND_BASELINE])
		TRY(load_baseline(codes, thread, &object, closure, code));
	else if (kind > at[V8_KIND_BASELINE])
		TRY(load_optimised(codes, thread->arch, &object, code, &number));
	if (code->kind != V8_STUB && !code->function.name)
		return NULL;
	v8_code_set_identity(code, &object,
			     (struct v8_witness){ start - at[V8_STREAM_INSTRUCTIONS] + STREAM_CODE,
						  object.address + 1 },
			     number);
	TRY(v8_find_frameless(thread->arch, cursor_of(&bytes), code->kind == V8_BASELINE,
			      &code->frameless));
	return v8_codes_keep(codes, &code);
}

static struct v8_code *find_known_machine_code(const struct v8_codes *codes, uint64_t address)
{
	struct v8_code *code = v8_codes_find(codes, address);

	return code && code->kind != V8_BYTECODE ? code : NULL;
}

struct sonde_error *v8_find_machine_code(struct v8_codes *codes,
					 const struct sampled_thread *thread, uint64_t address,
					 uint64_t closure, struct v8_code **code)
{
	struct v8_code *known = find_known_machine_code(codes, address), *source;
	bool is_good = known && (v8_code_is_settled(known, closure, thread->time_ns) ||
				 v8_code_is_current(codes, known, thread->time_ns));

	if (is_good)
		known->closure = closure;

	/* Baseline code belongs to the function that its bytecode belongs to. */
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
	*code = v8_code_if_there(known, thread->time_ns);
	return NULL;
}
