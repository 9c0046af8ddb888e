/*
 * Reads arm64 code to learn the shape of a frame: along a path to its return or, where there is
 * none, along one from its start. A call overwrites the link register, so a path that runs past one
 * that never returns, and into other code, finds no return address there.
 */
#include "arch/arm64.h"
#include "arch/calling.h"
#include "arch/encoding.h"

enum {
	MAX_INSTRUCTIONS = 1 << 15,
	MAX_PENDING_PATHS = 32,
	MAX_BRANCH_TARGETS = 512,
	/* How far back the start of a function with no symbol is looked for. */
	MAX_START_DISTANCE_BYTES = 2048,
	NOP = 0xd503201f,
};

struct path {
	uint64_t address;
	struct arm64_state state;
};

/* Goes depth first, and to each branch target once. */
struct search {
	const struct arch_code *code;
	size_t instructions_left;
	struct path path;
	/* The instruction that @path ran last. */
	uint32_t word;
	struct path pending[MAX_PENDING_PATHS];
	size_t pending_count;
	uint64_t targets[MAX_BRANCH_TARGETS];
	size_t target_count;
	/* Some path has returned by the record that the frame pointer points at. */
	bool has_record;
};

static void start_search(struct search *search, uint64_t address)
{
	search->instructions_left = MAX_INSTRUCTIONS;
	search->path.address = address;
	arm64_state_init(&search->path.state);
	search->pending_count = search->target_count = 0;
}

static struct arch_flow decode_at(const struct arch_code *code, uint64_t address, uint32_t *word)
{
	uint8_t bytes[ARM64_INSTRUCTION_BYTES];

	if (!code->read(code->context, address, bytes))
		return (struct arch_flow){ FLOW_INVALID };
	*word = encoding_le32(bytes);
	return arm64_calling.decode_flow(bytes, sizeof(bytes));
}

static bool claim_target(struct search *search, uint64_t address)
{
	for (size_t i = 0; i < search->target_count; i++)
		if (search->targets[i] == address)
			return false;
	if (search->target_count == MAX_BRANCH_TARGETS)
		return false;
	search->targets[search->target_count++] = address;
	return true;
}

static void fork_path(struct search *search, uint64_t target)
{
	if (search->pending_count == MAX_PENDING_PATHS || !claim_target(search, target))
		return;
	search->pending[search->pending_count] = search->path;
	search->pending[search->pending_count++].address = target;
}

static bool take_pending_path(struct search *search)
{
	if (!search->pending_count)
		return false;
	search->path = search->pending[--search->pending_count];
	return true;
}

/* Other registers may be kept: assembly knows what its own helpers leave alone. */
static void note_call(struct arm64_state *state)
{
	state->registers[ARM64_LR] = symbolic_unknown(&state->memory);
}

enum outcome {
	GOES_ON,
	ENDS,
	RETURNS,
	/* To a computed address: a switch, or a tail call. */
	JUMPS
};

static enum outcome step(struct search *search)
{
	struct path *path = &search->path;
	struct arch_flow flow = decode_at(search->code, path->address, &search->word);
	uint64_t target = path->address + flow.displacement;

	if (!search->instructions_left)
		return ENDS;
	search->instructions_left--;
	path->address += ARM64_INSTRUCTION_BYTES;
	switch (flow.kind) {
	case FLOW_NEXT:
		return arm64_state_run(&path->state, search->word) ? GOES_ON : ENDS;
	case FLOW_CALL:
		note_call(&path->state);
		return GOES_ON;
	case FLOW_BRANCH:
		fork_path(search, target);
		return GOES_ON;
	case FLOW_JUMP:
		if (!flow.is_direct)
			return JUMPS;
		path->address = target;
		return claim_target(search, target) ? GOES_ON : ENDS;
	default:
		return flow.kind == FLOW_RETURN ? RETURNS : ENDS;
	}
}

static void note_restored(struct arch_stack_effect *effect, unsigned int number, int32_t offset)
{
	effect->restored |= UINT64_C(1) << number;
	effect->offsets[number] = offset;
}

/* The caller's stack pointer is @sp. False if that cannot be told from the registers. */
static bool locate_frame(struct symbolic_value sp, struct arch_stack_effect *effect)
{
	if (sp.base > ARM64_SP || sp.loads > 1)
		return false;
	*effect = (struct arch_stack_effect){
		.event = ARCH_EVENT_RETURN,
		.base = sp.base,
		.is_base_loaded = sp.loads,
		.load_offset = sp.loads ? (int32_t)sp.offsets[0] : 0,
		.sp_offset = symbolic_offset(sp),
	};
	return true;
}

static bool is_loaded_from_frame(const struct arm64_state *state, struct symbolic_value value,
				 struct symbolic_value *slot)
{
	struct symbolic_value sp = state->registers[ARM64_SP];

	return symbolic_source(value, slot) && symbolic_are_related(*slot, sp) &&
	       symbolic_offset(*slot) < symbolic_offset(sp);
}

/* Of a path that has come to its return, to @address. */
static bool describe_return(const struct arm64_state *state, struct symbolic_value address,
			    struct arch_stack_effect *effect)
{
	struct symbolic_value slot;
	bool is_saved = is_loaded_from_frame(state, address, &slot);
	bool is_held = address.base <= ARM64_LR && symbolic_is_initial(address, address.base);

	if (!(is_saved || is_held) || !locate_frame(state->registers[ARM64_SP], effect))
		return false;
	if (is_saved)
		note_restored(effect, ARM64_LR, symbolic_offset(slot));
	effect->is_return_held = is_held;
	effect->return_holder = address.base;
	for (unsigned int number = ARM64_FIRST_CALLEE_SAVED; number <= ARM64_FP; number++) {
		if (is_loaded_from_frame(state, state->registers[number], &slot))
			note_restored(effect, number, symbolic_offset(slot));
		else if (!symbolic_is_initial(state->registers[number], number))
			effect->lost |= UINT64_C(1) << number;
	}
	return true;
}

static bool describe_exit(const struct search *search, enum outcome outcome,
			  struct arch_stack_effect *effect)
{
	const struct arm64_state *state = &search->path.state;
	/* retaa and retab name register 31. */
	unsigned int target = MIN(search->word >> 5 & 31, (unsigned int)ARM64_LR);
	struct symbolic_value link = state->registers[ARM64_LR], slot;

	if (outcome == RETURNS)
		return describe_return(state, state->registers[target], effect);
	/* A jump is a tail call if it follows an epilogue. */
	return outcome == JUMPS &&
	       (target == ARM64_LR || is_loaded_from_frame(state, link, &slot)) &&
	       describe_return(state, link, effect);
}

/* That is enough to find the caller, though the size of the frame may be beyond telling. */
static bool has_left_record(const struct arm64_state *state)
{
	struct symbolic_value fp, link;

	return symbolic_source(state->registers[ARM64_FP], &fp) &&
	       symbolic_is_initial(fp, ARM64_FP) &&
	       symbolic_source(state->registers[ARM64_LR], &link) &&
	       symbolic_are_equal(link, symbolic_plus(fp, sizeof(uint64_t)));
}

static bool follow_to_return(struct search *search, struct arch_stack_effect *effect)
{
	const struct arch_code *code = search->code;

	start_search(search, code->address);
	if (code->after_call)
		note_call(&search->path.state);
	do {
		enum outcome outcome = GOES_ON;

		while (outcome == GOES_ON && search->path.address != code->function_end)
			outcome = step(search);
		if (describe_exit(search, outcome, effect))
			return true;
		search->has_record |= outcome == RETURNS && has_left_record(&search->path.state);
	} while (take_pending_path(search));
	return false;
}

/* On a path from a function's start, these are offsets from its caller's stack pointer. */
static bool is_in_frame(struct symbolic_value value)
{
	return value.base == ARM64_SP && !value.loads;
}

/* The frame pointer comes first if it points at a record, as it also holds after alloca(). */
static bool find_frame(const struct arm64_state *state, struct symbolic_value *sp)
{
	const struct symbolic_slot *saved = symbolic_find_saved(&state->memory, ARM64_FP, ARM64_SP);
	unsigned int holder =
		saved && symbolic_are_equal(saved->address, state->registers[ARM64_FP]) ? ARM64_FP
											: ARM64_SP;

	while (holder >= ARM64_FIRST_CALLEE_SAVED && !is_in_frame(state->registers[holder]))
		holder--;
	*sp = (struct symbolic_value){ holder, 0, { -state->registers[holder].offsets[0] } };
	return holder >= ARM64_FIRST_CALLEE_SAVED;
}

static bool find_return_holder(const struct arm64_state *state, struct arch_stack_effect *effect)
{
	for (unsigned int number = 0; number <= ARM64_LR; number++) {
		if (symbolic_is_initial(state->registers[number], ARM64_LR)) {
			effect->is_return_held = true;
			effect->return_holder = number;
		}
	}
	return effect->is_return_held;
}

/* Of a path from the function's start. */
static bool describe_frame(const struct arm64_state *state, struct arch_stack_effect *effect)
{
	struct symbolic_value sp;

	if (!find_frame(state, &sp) || !locate_frame(sp, effect))
		return false;
	for (unsigned int number = ARM64_FIRST_CALLEE_SAVED; number <= ARM64_LR; number++) {
		const struct symbolic_slot *slot =
			symbolic_find_saved(&state->memory, number, ARM64_SP);

		if (symbolic_is_initial(state->registers[number], number))
			continue;
		if (slot)
			note_restored(effect, number,
				      symbolic_offset(symbolic_plus(slot->address, sp.offsets[0])));
		else
			effect->lost |= UINT64_C(1) << number;
	}
	return effect->restored >> ARM64_LR & 1 || find_return_holder(state, effect);
}

static int64_t frame_bytes(const struct arm64_state *state)
{
	struct symbolic_value sp = state->registers[ARM64_SP];

	return is_in_frame(sp) ? -(int64_t)symbolic_offset(sp) : INT64_MAX;
}

/* Leaves @search with the state in which code that starts at @start comes to the frame's address.
 */
static bool follow_from(struct search *search, uint64_t start, uint64_t end)
{
	const struct arch_code *code = search->code;
	struct path *path = &search->path;
	struct arm64_state at_switch;
	bool has_switch = false;

	start_search(search, start);
	do {
		enum outcome outcome = GOES_ON;

		while (outcome == GOES_ON && path->address - start < end - start &&
		       path->address != code->address)
			outcome = step(search);
		if (outcome == GOES_ON && path->address == code->address)
			return true;
		/* Those with less of a frame are tail calls. */
		if (outcome == JUMPS &&
		    (!has_switch || frame_bytes(&path->state) > frame_bytes(&at_switch))) {
			at_switch = path->state;
			has_switch = true;
		}
	} while (take_pending_path(search));

	/* What no branch leads to is a case of a switch, if it is known to be in this function. */
	if (!has_switch || !code->function_end)
		return false;
	path->state = at_switch;
	if (code->after_call)
		note_call(&path->state);
	return true;
}

static bool follows_other_code(const struct arch_code *code, uint64_t address)
{
	uint32_t word = 0;
	struct arch_flow flow = decode_at(code, address - ARM64_INSTRUCTION_BYTES, &word);

	return !word || word == NOP || (flow.kind != FLOW_NEXT && flow.kind != FLOW_BRANCH);
}

/* With no symbol, a start is believed only if the code from there saves the link register. */
static bool follow_from_start(struct search *search)
{
	const struct arch_code *code = search->code;

	if (code->function_end)
		return follow_from(search, code->function_start, code->function_end);
	for (uint64_t back = ARM64_INSTRUCTION_BYTES; back <= MAX_START_DISTANCE_BYTES;
	     back += ARM64_INSTRUCTION_BYTES) {
		if (!follows_other_code(code, code->address - back) ||
		    !follow_from(search, code->address - back, code->address))
			continue;

		const struct symbolic_slot *saved =
			symbolic_find_saved(&search->path.state.memory, ARM64_LR, ARM64_SP);

		if (saved && symbolic_offset(saved->address) < 0)
			return true;
	}
	return false;
}

struct arch_stack_effect arm64_look_ahead(const struct arch_code *code, bool stop_at_call UNUSED)
{
	struct arch_stack_effect effect = { 0 };
	struct search search;

	search.code = code;
	search.has_record = false;
	if (follow_to_return(&search, &effect) ||
	    (follow_from_start(&search) && describe_frame(&search.path.state, &effect)))
		return effect;
	return (struct arch_stack_effect){ .has_no_record = !search.has_record };
}
