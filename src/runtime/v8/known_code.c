#include "runtime/v8/known_code.h"

#include <errno.h>

#include "base/clock.h"

/* If other code was seen in its place this recently, earlier samples may be of either. */
#define RECENT_NS (50 * NS_PER_MS)
#define SETTLED_AGE_NS (250 * NS_PER_MS)
#define MAX_UNCHECKED_NS NS_PER_SECOND

enum {
	/* The map and the pointers of code or bytecode, and nothing that changes as it runs. */
	HEADER_BYTES = 40,
	IDENTITY_BYTES = HEADER_BYTES + (V8_IDENTITY_PIECES - 1) * sizeof(uint32_t),
	MAX_KEPT_BYTES = 32 << 20,
	CHECKS_PER_AGE = 4,
};

void v8_code_free(struct v8_code *code)
{
	if (!code)
		return;
	vec_free(&code->positions);
	vec_free(&code->inlinings);
	vec_free(&code->frameless);
	free(code);
}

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

static size_t index_of(const struct v8_codes *codes, uint64_t address)
{
	return PARTITION_POINT(i, codes->known.count, codes->known.items[i]->range.end <= address);
}

struct v8_code *v8_codes_find(const struct v8_codes *codes, uint64_t address)
{
	size_t index = index_of(codes, address);

	return index < codes->known.count && range_holds(codes->known.items[index]->range, address)
		       ? codes->known.items[index]
		       : NULL;
}

struct sonde_error *v8_codes_keep(struct v8_codes *codes, struct v8_code **code)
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

struct sonde_error *v8_code_new(struct v8_code **code)
{
	uint64_t now_ns = clock_monotonic_ns();

	*code = malloc(sizeof(**code));
	if (!*code)
		return error_no_memory();
	**code = (struct v8_code){ .kind = V8_STUB, .found_ns = now_ns, .checked_ns = now_ns };
	return NULL;
}

void v8_code_set_identity(struct v8_code *code, const struct v8_object *object,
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

bool v8_code_is_settled(const struct v8_code *code, uint64_t closure, uint64_t time_ns)
{
	uint64_t age_ns = code->checked_ns - code->found_ns;
	uint64_t pause_ns =
		age_ns < SETTLED_AGE_NS ? 0 : MIN(age_ns / CHECKS_PER_AGE, MAX_UNCHECKED_NS);

	return closure && closure == code->closure && !code->missed_ns &&
	       time_ns <= code->checked_ns + pause_ns;
}

bool v8_code_is_current(const struct v8_codes *codes, struct v8_code *code, uint64_t time_ns)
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

struct v8_code *v8_code_if_there(struct v8_code *code, uint64_t time_ns)
{
	if (!code || time_ns < code->trusted_from_ns)
		return NULL;
	return !code->missed_ns || time_ns < code->checked_ns ? code : NULL;
}

struct sonde_error *v8_code_start_positions(struct v8_code *code, bool has_table)
{
	return vec_push(&code->positions,
			(struct v8_position){ 0, has_table ? code->function.start : V8_NO_OFFSET });
}
