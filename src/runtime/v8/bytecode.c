/* Reading the bytecode that a frame of the interpreter runs, and whose it is. */
#include "runtime/v8/known_code.h"

/* Offsets that no symbol gives. */
enum {
	SHARED_DATA = 8,
	INTERPRETER_DATA_BYTECODE = 8,
};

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

struct v8_object v8_unwrap_bytecode(struct v8_heap *heap, uint64_t pointer)
{
	struct v8_object object = v8_read(heap, pointer);

	if (v8_is(heap, &object, V8_TYPE_CODE))
		object = v8_read(heap, v8_field(heap, &object, heap->layout->at[V8_CODE_DATA]));
	if (v8_is(heap, &object, V8_TYPE_INTERPRETER_DATA))
		object = v8_read(heap, v8_field(heap, &object, INTERPRETER_DATA_BYTECODE));
	return object;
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

	struct v8_object array = v8_unwrap_bytecode(heap, v8_field(heap, &shared, SHARED_DATA));
	uint32_t length = v8_integer(v8_field(heap, &array, V8_ARRAY_LENGTH));

	if (!v8_is(heap, &array, V8_TYPE_BYTECODE) || array.address != v8_address(slots.bytecode))
		return NULL;
	TRY(v8_function_read(&codes->functions, shared.address + 1, &function));
	if (!function.name)
		return NULL;
	TRY(v8_code_new(&code));
	code->kind = V8_BYTECODE;
	code->range = (struct address_range){ array.address,
					      array.address + at[V8_BYTECODE_DATA] + length };
	code->function = function;
	v8_code_set_identity(code, &array, v8_witness_at(heap, &shared, at[V8_SHARED_SCRIPT]),
			     function.number);
	if (!v8_read_byte_array(heap, v8_field(heap, &array, at[V8_BYTECODE_POSITIONS]), &table))
		buffer_clear(&table);
	TRY(v8_code_start_positions(code, table.bytes.count));
	TRY(v8_positions_decode(heap->layout, cursor_of(&table), &code->positions));
	return v8_codes_keep(codes, &code);
}

static struct v8_code *find_known_bytecode(const struct v8_codes *codes, uint64_t pointer)
{
	struct v8_code *code = v8_codes_find(codes, v8_address(pointer));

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

	if (known && v8_code_is_settled(known, slots.closure, thread->time_ns)) {
		*code = v8_code_if_there(known, thread->time_ns);
		return NULL;
	}

	bool is_in_doubt = !known || is_doubted(codes, known, slots.closure, thread->time_ns);

	if ((known && !v8_code_is_current(codes, known, thread->time_ns)) || is_in_doubt) {
		TRY(load_bytecode(codes, slots));
		known = find_known_bytecode(codes, slots.bytecode);
	}
	*code = v8_code_if_there(known, thread->time_ns);
	return NULL;
}
