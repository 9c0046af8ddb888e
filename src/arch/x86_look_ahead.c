/*
 * Reads x86-64 and i386 code to learn the shape of a frame. Every path out of a function undoes the
 * same frame, so it is enough to find one. Where there is none, a path from the function's start
 * shows how the frame was built.
 */
#include "arch/encoding.h"
#include "arch/x86.h"
#include "arch/x86_state.h"

enum {
	/* Unrolled ciphers run for thousands of instructions without a branch. */
	MAX_INSTRUCTIONS = 1 << 15,
	/* How far a callee is read, and what that counts as against the limit above. */
	MAX_CALLEE_INSTRUCTIONS = 512,
	CALL_COST_INSTRUCTIONS = 128,
	MAX_PENDING_PATHS = 48,
	TARGET_TABLE_SIZE = 4096,
	/* How far back the start of a function with no symbol is looked for. */
	MAX_START_DISTANCE_BYTES = 2048,
	/* Code that ends a thread or a fiber is short. */
	MAX_HALT_INSTRUCTIONS = 64,
	CALL_ALIGNMENT_BYTES = 16,
	I386_DWARF_PC = 8,
};

/* Also of X86_IP. */
static uint8_t dwarf_number(const struct x86_state *state, unsigned int number)
{
	static const uint8_t x86_64_numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5 };

	if (state->word_bytes == 4)
		return number == X86_IP ? I386_DWARF_PC : number;
	return number < ARRAY_SIZE(x86_64_numbers) ? x86_64_numbers[number] : number;
}

struct path {
	uint64_t address;
	struct x86_state state;
	/*
	 * Of the calls on the way, the one with the least on the stack. @callee is 0 if indirect.
	 */
	bool has_called;
	struct symbolic_value sp_at_call;
	uint64_t callee;
};

/* Goes depth first, and to each branch target once. */
struct search {
	const struct arch_code *code;
	size_t instructions_left;
	/* Whether a path goes on behind an indirect jump, where a switch mostly has a case. */
	bool passes_switches;
	struct path path;
	/* The one that @path ran last. */
	struct x86_instruction instruction;
	struct path pending[MAX_PENDING_PATHS];
	size_t pending_count;
	uint32_t targets[TARGET_TABLE_SIZE];
	size_t target_count;
};

static void start_search(struct search *search, const struct arch_code *code, uint64_t address)
{
	search->code = code;
	search->instructions_left = MAX_INSTRUCTIONS;
	search->passes_switches = false;
	search->path = (struct path){ .address = address };
	x86_state_init(&search->path.state, code->word_bytes);
	search->pending_count = search->target_count = 0;
	memset(search->targets, 0, sizeof(search->targets));
}

/* Whatever lies outside the file reads as zeros. False if the first bytes do. */
static bool read_bytes(const struct arch_code *code, uint64_t address, uint8_t *bytes, size_t count)
{
	memset(bytes, 0, count);
	for (size_t i = 0; i < count; i += 4)
		if (!code->read(code->context, address + i, bytes + i))
			return i > 0;
	return true;
}

static bool decode_at(const struct arch_code *code, uint64_t address,
		      struct x86_instruction *instruction)
{
	uint8_t bytes[X86_MAX_INSTRUCTION_BYTES + 1];

	return read_bytes(code, address, bytes, sizeof(bytes)) &&
	       (code->word_bytes == 4 ? i386_decode : x86_64_decode)(
		       cursor_over(bytes, sizeof(bytes)), instruction);
}

/*
 * A path that has run past a call that never returns has its stack a word out of line. It must not
 * use up the targets of the true paths.
 */
static uint32_t target_key(const struct path *path, uint64_t address)
{
	bool is_odd = symbolic_offset(path->state.registers[X86_SP]) & path->state.word_bytes;

	return (uint32_t)address << 1 | is_odd | UINT32_C(1) << 31;
}

/* The slot that has @key, or else is free for it. */
static uint32_t *find_target(struct search *search, uint32_t key)
{
	size_t i = key % TARGET_TABLE_SIZE;

	while (search->targets[i] && search->targets[i] != key)
		i = (i + 1) % TARGET_TABLE_SIZE;
	return &search->targets[i];
}

static bool claim_target(struct search *search, uint64_t address)
{
	uint32_t key = target_key(&search->path, address), *slot = find_target(search, key);

	if (*slot || search->target_count == TARGET_TABLE_SIZE / 2)
		return false;
	*slot = key;
	search->target_count++;
	return true;
}

/* Drops those whose start has been reached another way, or else the oldest. */
static void prune_pending_paths(struct search *search)
{
	size_t kept = 0;

	for (size_t i = 0; i < search->pending_count; i++) {
		const struct path *path = &search->pending[i];

		if (!*find_target(search, target_key(path, path->address)))
			search->pending[kept++] = *path;
	}
	if (kept == MAX_PENDING_PATHS)
		memmove(search->pending, search->pending + 1, --kept * sizeof(*search->pending));
	search->pending_count = kept;
}

/* The branch is taken last, as compilers put calls that never return out of the way. */
static bool fork_path(struct search *search, uint64_t target)
{
	if (search->pending_count == MAX_PENDING_PATHS)
		prune_pending_paths(search);
	search->pending[search->pending_count] = search->path;
	search->pending[search->pending_count++].address = target;
	return claim_target(search, search->path.address);
}

static bool take_pending_path(struct search *search)
{
	while (search->pending_count && search->instructions_left) {
		search->path = search->pending[--search->pending_count];
		if (claim_target(search, search->path.address))
			return true;
	}
	return false;
}

static void note_call(struct path *path, uint64_t callee)
{
	struct symbolic_value sp = path->state.registers[X86_SP];

	if (path->has_called && symbolic_are_related(sp, path->sp_at_call) &&
	    symbolic_offset(sp) < symbolic_offset(path->sp_at_call))
		return;
	path->has_called = true;
	path->sp_at_call = sp;
	path->callee = callee;
}

/* Runs one instruction. Returns X86_FLOW_NEXT if the path goes on, or else how it has ended. */
static enum x86_flow step(struct search *search)
{
	struct x86_instruction *instruction = &search->instruction;
	struct path *path = &search->path;

	if (!search->instructions_left || !decode_at(search->code, path->address, instruction))
		return X86_FLOW_TRAP;
	search->instructions_left--;
	path->address += instruction->size_bytes;

	uint64_t target = path->address + instruction->immediate;
	enum x86_flow flow = x86_state_run(&path->state, instruction);

	switch (flow) {
	case X86_FLOW_CALL:
		note_call(path, instruction->opcode == 0xe8 ? target : 0);
		return path->address == search->code->function_end ? flow : X86_FLOW_NEXT;
	case X86_FLOW_BRANCH:
		return fork_path(search, target) ? X86_FLOW_NEXT : flow;
	case X86_FLOW_JUMP:
		path->address = target;
		return claim_target(search, target) ? X86_FLOW_NEXT : flow;
	case X86_FLOW_INDIRECT_JUMP:
		if (!search->passes_switches)
			return flow;
		/* As after a call, what comes next may be another function. */
		note_call(path, 0);
		return claim_target(search, path->address) ? X86_FLOW_NEXT : flow;
	default:
		return flow;
	}
}

static enum x86_flow run_path(struct search *search)
{
	enum x86_flow flow;

	do
		flow = step(search);
	while (flow == X86_FLOW_NEXT);
	return flow;
}

/* How much of the frame, beside the return address, there was at every call of a finished path. */
static int64_t least_frame_bytes(const struct path *path)
{
	struct symbolic_value sp = path->state.registers[X86_SP];

	if (!path->has_called || !symbolic_are_related(sp, path->sp_at_call))
		return INT64_MAX;
	return (int64_t)symbolic_offset(sp) - symbolic_offset(path->sp_at_call);
}

/* A jump through the PLT does not count: it may lead to abort(). */
static bool surely_returns(const struct arch_code *code, uint64_t function)
{
	struct search search;

	start_search(&search, code, function);
	search.instructions_left = MAX_CALLEE_INSTRUCTIONS;
	do
		if (run_path(&search) == X86_FLOW_RETURN && search.instruction.opcode != 0xff &&
		    least_frame_bytes(&search.path) > 0)
			return true;
	while (take_pending_path(&search));
	return false;
}

/*
 * A path that runs on past a call that never returns comes to the next function, and the call then
 * seems to have been made with no frame. Real calls of that kind are rare, and their callees
 * return.
 */
static bool is_own_return(const struct arch_code *code, const struct path *path)
{
	int64_t frame_bytes = least_frame_bytes(path);

	return frame_bytes ? frame_bytes > 0 : path->callee && surely_returns(code, path->callee);
}

static bool may_return(const struct arch_code *code, uint64_t function)
{
	struct search search;

	start_search(&search, code, function);
	search.instructions_left = MAX_CALLEE_INSTRUCTIONS;
	do {
		enum x86_flow flow = run_path(&search);

		if (flow == X86_FLOW_INDIRECT_JUMP ||
		    (flow == X86_FLOW_RETURN && is_own_return(code, &search.path)))
			return true;
	} while (take_pending_path(&search));
	return !search.instructions_left;
}

/* Also ends at a call that is seen never to return: what follows may have any other frame. */
static enum x86_flow run_path_with_care(struct search *search)
{
	for (;;) {
		enum x86_flow flow = step(search);

		if (flow != X86_FLOW_NEXT)
			return flow;
		if (search->instruction.opcode != 0xe8 || !search->instruction.immediate)
			continue;
		search->instructions_left -= MIN(search->instructions_left, CALL_COST_INSTRUCTIONS);
		if (!may_return(search->code, search->path.address + search->instruction.immediate))
			return X86_FLOW_CALL;
	}
}

static void note_restored(struct arch_stack_effect *effect, unsigned int number, uint32_t offset)
{
	effect->restored |= UINT64_C(1) << number;
	effect->offsets[number] = (int32_t)offset;
}

/* The return address is at @address. False if that cannot be told from the registers. */
static bool locate_return(const struct x86_state *state, struct symbolic_value address,
			  struct arch_stack_effect *effect)
{
	if (address.base >= X86_REGISTER_COUNT || address.loads > 1)
		return false;
	*effect = (struct arch_stack_effect){
		.event = ARCH_EVENT_RETURN,
		.base = dwarf_number(state, address.base),
		.is_base_loaded = address.loads,
		.load_offset = address.loads ? (int32_t)address.offsets[0] : 0,
		.sp_offset = (int32_t)(address.offsets[address.loads] + state->word_bytes),
	};
	note_restored(effect, dwarf_number(state, X86_IP), symbolic_offset(address));
	return true;
}

static bool describe_return(struct x86_state *state, struct arch_stack_effect *effect)
{
	struct symbolic_value sp = state->registers[X86_SP], slot, source;

	if (!symbolic_source(symbolic_load(&state->memory, sp), &slot))
		return false;
	/* Code that drops its arguments moves its return address first. longjmp() has none. */
	if (!symbolic_are_related(slot, sp) && (slot.base != X86_BP || slot.loads))
		return false;
	if (!locate_return(state, slot, effect))
		return false;
	for (unsigned int number = 0; number < X86_REGISTER_COUNT; number++) {
		struct symbolic_value value = state->registers[number];

		if (!x86_is_callee_saved(state, number) || symbolic_is_initial(value, number))
			continue;

		bool is_loaded = symbolic_source(value, &source);

		if (is_loaded && symbolic_are_related(source, slot)) {
			note_restored(effect, dwarf_number(state, number), symbolic_offset(source));
		} else if (is_loaded && number == X86_BP && source.base == X86_BP &&
			   !source.loads) {
			effect->is_fp_at_fp = true;
			effect->fp_offset = symbolic_offset(source);
		} else {
			effect->lost |= UINT64_C(1) << dwarf_number(state, number);
		}
	}
	return true;
}

static bool follow_to_return(struct search *search, const struct arch_code *code,
			     bool passes_switches, struct arch_stack_effect *effect)
{
	start_search(search, code, code->address);
	search->passes_switches = passes_switches;
	if (code->after_call) {
		struct arch_call call = { 0 };
		uint8_t before[8];

		if (code->address == code->function_end)
			return false;
		if (read_bytes(code, code->address - sizeof(before), before, sizeof(before)))
			x86_decode_call(before, 0, &call);
		note_call(&search->path, call.is_direct ? code->address + call.displacement : 0);
	}
	do {
		struct x86_state *state = &search->path.state;

		if (run_path_with_care(search) != X86_FLOW_RETURN ||
		    !is_own_return(code, &search->path))
			continue;
		if (describe_return(state, effect))
			return true;
		/* What is left as it is until the return is the caller's. */
		effect->has_no_record |= symbolic_is_initial(state->registers[X86_BP], X86_BP);
	} while (take_pending_path(search));
	return false;
}

/* On a path from a function's start, these are offsets from its return address. */
static bool is_in_frame(struct symbolic_value value)
{
	return value.base == X86_SP && !value.loads;
}

static bool keeps_record(const struct x86_state *state)
{
	const struct symbolic_slot *saved = symbolic_find_saved(&state->memory, X86_BP, X86_SP);
	struct symbolic_value fp = state->registers[X86_BP];

	return saved && symbolic_offset(saved->address) == -state->word_bytes && is_in_frame(fp) &&
	       symbolic_offset(fp) == -state->word_bytes;
}

/* Finds what leads back to the return address, and tells it from the registers as they are now. */
static bool find_frame(const struct x86_state *state, struct symbolic_value *address)
{
	/* The frame pointer comes first, as it also holds after a loop that pushes. */
	static const uint8_t holders[] = { X86_BP, X86_SP, X86_BX, X86_SI, X86_DI, 12, 13, 14, 15 };
	struct symbolic_value sp = state->registers[X86_SP];

	for (size_t i = 0; i < ARRAY_SIZE(holders); i++) {
		struct symbolic_value value = state->registers[holders[i]];

		*address = (struct symbolic_value){ holders[i], 0, { -value.offsets[0] } };
		if (is_in_frame(value) &&
		    (holders[i] == X86_SP || (x86_is_callee_saved(state, holders[i]) &&
					      (!is_in_frame(sp) || keeps_record(state)))))
			return true;
	}
	for (size_t i = 0; i < state->memory.slot_count; i++) {
		const struct symbolic_slot *slot = &state->memory.slots[i];
		uint32_t distance = (uint32_t)symbolic_offset(slot->address) - symbolic_offset(sp);

		*address =
			(struct symbolic_value){ X86_SP, 1, { distance, -slot->value.offsets[0] } };
		if (is_in_frame(slot->value) && symbolic_are_related(slot->address, sp))
			return true;
	}
	return false;
}

static bool describe_frame(const struct x86_state *state, struct arch_stack_effect *effect)
{
	struct symbolic_value address;

	if (!find_frame(state, &address) || !locate_return(state, address, effect))
		return false;
	for (unsigned int number = 0; number < X86_REGISTER_COUNT; number++) {
		if (!x86_is_callee_saved(state, number))
			continue;

		const struct symbolic_slot *slot =
			symbolic_find_saved(&state->memory, number, X86_SP);

		if (slot)
			note_restored(effect, dwarf_number(state, number),
				      slot->address.offsets[0] + symbolic_offset(address));
		else if (!symbolic_is_initial(state->registers[number], number))
			effect->lost |= UINT64_C(1) << dwarf_number(state, number);
	}
	return true;
}

/* Compilers keep the stack aligned at calls, which tells a whole frame from a part of one. */
static bool is_aligned(const struct x86_state *state)
{
	struct symbolic_value sp = state->registers[X86_SP];

	return is_in_frame(sp) && sp.offsets[0] % CALL_ALIGNMENT_BYTES == state->word_bytes;
}

/*
 * Leaves @search with the state in which code that starts at @start comes to the frame's address.
 */
static bool follow_from(struct search *search, const struct arch_code *code, uint64_t start,
			uint64_t end)
{
	struct x86_state at_switch;
	bool has_switch = false;

	start_search(search, code, start);
	do {
		enum x86_flow flow = X86_FLOW_NEXT;

		while (flow == X86_FLOW_NEXT && search->path.address - start < end - start &&
		       search->path.address != code->address)
			flow = step(search);
		if (search->path.address == code->address &&
		    (flow == X86_FLOW_NEXT || flow == X86_FLOW_CALL))
			return true;
		if (flow == X86_FLOW_INDIRECT_JUMP && is_aligned(&search->path.state)) {
			at_switch = search->path.state;
			has_switch = true;
		}
	} while (take_pending_path(search));

	/* What no branch leads to is a case of a switch, if it is known to be in this function. */
	if (!has_switch || !code->function_end)
		return false;
	search->path.state = at_switch;
	return true;
}

/* Whether @address has the start of a prologue, and comes after the end of some other code. */
static bool looks_like_start(const struct arch_code *code, uint64_t address)
{
	uint8_t bytes[12];
	const uint8_t *at = bytes + 8;

	if (!read_bytes(code, address - 8, bytes, sizeof(bytes)))
		return false;

	uint32_t word = encoding_le32(at);
	bool is_i386 = code->word_bytes == 4;
	/* push; sub $n, %rsp; endbr64. For i386, the like. */
	bool builds_frame = (at[!is_i386 && at[0] == 0x41] & 0xf8) == 0x50 ||
			    (is_i386 ? (word & 0xfffd) == 0xec81 || word == 0xfb1e0ff3
				     : (word & 0xfffdff) == 0xec8148 || word == 0xfa1e0ff3);
	bool follows_padding = address % 16 == 0 && (!at[-1] || at[-1] == 0x90 || at[-1] == 0xcc);
	/* ret; a direct call or jump; a short jump; a jump through a register */
	bool follows_end = at[-1] == 0xc3 || (at[-5] & 0xfe) == 0xe8 || at[-2] == 0xeb ||
			   (at[-2] == 0xff && (at[-1] & 0xf8) == 0xe0);

	return builds_frame && (follows_padding || follows_end);
}

static bool follow_from_start(struct search *search, const struct arch_code *code)
{
	if (code->function_end)
		return follow_from(search, code, code->function_start, code->function_end);
	for (uint64_t back = 1; code->after_call && back <= MAX_START_DISTANCE_BYTES; back++)
		if (looks_like_start(code, code->address - back) &&
		    follow_from(search, code, code->address - back, code->address) &&
		    is_aligned(&search->path.state))
			return true;
	return false;
}

bool x86_only_halts(const struct arch_code *code)
{
	struct search search;
	bool halts = false;

	start_search(&search, code, code->address);
	search.instructions_left = MAX_HALT_INSTRUCTIONS;
	do {
		enum x86_flow flow = run_path(&search);

		/* A path ends at a call only if that is the last thing in its function. */
		if (flow == X86_FLOW_HALT || flow == X86_FLOW_CALL)
			halts = true;
		else if (flow != X86_FLOW_BRANCH && flow != X86_FLOW_JUMP)
			return false;
	} while (take_pending_path(&search));
	return halts;
}

/* A switch of fibers returns on a stack that it was given. Until it takes that, it has its own. */
static void stay_on_own_stack(struct search *search, const struct arch_code *code,
			      struct arch_stack_effect *effect)
{
	const struct x86_state *state = &search->path.state;
	const struct symbolic_value *sp = &state->registers[X86_SP];
	struct arch_stack_effect own;

	if (effect->base == dwarf_number(state, X86_SP) ||
	    effect->base == dwarf_number(state, X86_BP) || code->after_call ||
	    !follow_from_start(search, code) || !is_in_frame(*sp) || !describe_frame(state, &own))
		return;
	if (run_path(search) == X86_FLOW_RETURN && sp->base != X86_SP &&
	    sp->base < X86_REGISTER_COUNT)
		*effect = own;
}

/*
 * Such a switch may load the return address from the other stack, and jump there later. Past that
 * load, only the path from the start, on which @search is, shows that the jump is a return.
 */
static bool describe_resumption(struct search *search, const struct arch_code *code,
				struct arch_stack_effect *effect)
{
	struct symbolic_value *sp = &search->path.state.registers[X86_SP];

	if (code->after_call || run_path(search) != X86_FLOW_RETURN || search->path.has_called)
		return false;
	start_search(search, code, code->address);
	if (run_path(search) != X86_FLOW_INDIRECT_JUMP || !is_in_frame(*sp) ||
	    symbolic_offset(*sp) < code->word_bytes)
		return false;
	sp->offsets[0] -= code->word_bytes;
	return describe_return(&search->path.state, effect);
}

struct arch_stack_effect x86_look_ahead(const struct arch_code *code, bool stop_at_call UNUSED)
{
	struct arch_stack_effect effect = { 0 };
	struct search search;

	if (follow_to_return(&search, code, false, &effect)) {
		stay_on_own_stack(&search, code, &effect);
		return effect;
	}
	if (!follow_from_start(&search, code))
		follow_to_return(&search, code, true, &effect);
	else if (!describe_frame(&search.path.state, &effect) &&
		 !describe_resumption(&search, code, &effect))
		effect.has_no_record = true;
	return effect;
}
