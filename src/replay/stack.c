#include "replay/stack.h"

#include "base/parallel.h"
#include "base/text.h"
#include "binary/binary.h"
#include "perfdata/deferred.h"
#include "replay/art_frames.h"
#include "runtime/runtime.h"

/* The kernel shortens a larger copy to fit it in 64 KiB with the sample's other fields. */
#define ASSURED_COPY_BYTES (60 << 10)
/* An address so near the sampled one is taken for code, which spares most samples a look-up. */
#define NEARBY_CODE_BYTES (16 << 20)

struct stack_walker {
	const struct meta *meta;
	struct notes *notes;
	struct unwinder *unwinder;
	bool keeps_machinery;
	struct stack stack;
};

/* What a sample's call chain holds, besides its kernel frames. */
struct chain {
	struct words user;
	enum truncation truncation;
	/* simpleperf overwrites a null address with the marker of its context. */
	bool is_from_simpleperf;
};

struct sonde_error *stack_walker_new(const struct meta *meta, struct notes *notes,
				     struct stack_walker **walker)
{
	*walker = calloc_apart(sizeof(**walker));
	if (!*walker)
		return error_no_memory();
	(*walker)->meta = meta;
	(*walker)->notes = notes;
	return NULL;
}

void stack_walker_keep_machinery(struct stack_walker *walker)
{
	walker->keeps_machinery = true;
}

void stack_walker_free(struct stack_walker *walker)
{
	if (!walker)
		return;
	if (walker->unwinder)
		unwinder_free(walker->unwinder);
	vec_free(&walker->stack.addresses);
	free(walker);
}

/* Appends frames of which the first is where the CPU was, and the rest are return addresses. */
static struct sonde_error *add_frames(struct stack *stack, const struct words *frames,
				      bool in_kernel)
{
	TRY(vec_reserve(&stack->addresses, frames->count));

	struct stack_address *next = stack->addresses.items + stack->addresses.count;
	/* A copy that the stores below cannot alias. */
	const struct words words = *frames;
	size_t added = 0;

	/* A frame-pointer walk ends in a null return address, and nothing after one is real. */
	for (uint64_t address; added < words.count && (address = words_at(&words, added)); added++)
		next[added] = (struct stack_address){ address, in_kernel, .is_return = true };
	if (added)
		next->is_return = false;
	stack->addresses.count += added;
	return NULL;
}

/* Takes the addresses up to the next context marker off @rest. */
static struct words take_context(struct words *rest)
{
	struct words frames = { rest->bytes, 0, rest->swap };

	while (frames.count < rest->count && words_at(rest, frames.count) < PERF_CONTEXT_MAX)
		frames.count++;
	rest->bytes += frames.count * sizeof(uint64_t);
	rest->count -= frames.count;
	return frames;
}

static size_t depth_limit(const struct perf_event_attr *attr)
{
	return attr->sample_max_stack ? attr->sample_max_stack : PERF_MAX_STACK_DEPTH;
}

/* A test that costs nothing and passes nearly every whole chain. */
static bool may_be_truncated(const struct sample *sample, const struct perf_event_attr *attr)
{
	const struct words *chain = &sample->call_chain;

	return chain->count >= depth_limit(attr) || chain_is_deferred(chain) ||
	       (chain->count && words_at(chain, chain->count - 1) == PERF_CONTEXT_USER);
}

/* Adds the kernel's frames to @stack, and finds the user's. Guests' frames have no names here. */
static struct sonde_error *split_chain(struct stack *stack, const struct sample *sample,
				       const struct perf_event_attr *attr, struct chain *chain)
{
	uint64_t context = sample->cpu_mode == PERF_RECORD_MISC_KERNEL ? PERF_CONTEXT_KERNEL
								       : PERF_CONTEXT_USER;
	struct words rest = sample->call_chain;
	size_t depth = 0;

	while (rest.count) {
		struct words frames = take_context(&rest);

		depth += frames.count;
		if (context == PERF_CONTEXT_KERNEL)
			TRY(add_frames(stack, &frames, true));
		else if (context == PERF_CONTEXT_USER && frames.count &&
			 !(chain->is_from_simpleperf && chain->user.count))
			chain->user = frames;
		if (!rest.count)
			break;
		context = words_at(&rest, 0);
		rest.bytes += sizeof(uint64_t);
		rest.count--;
	}
	if (depth == depth_limit(attr))
		chain->truncation = TRUNCATION_DEPTH_LIMIT;
	else if (context == CONTEXT_USER_DEFERRED)
		chain->truncation = TRUNCATION_LOST_CHAIN;
	else if (chain->user.count && !chain->is_from_simpleperf)
		chain->truncation = truncation_of_chain(&sample->call_chain);
	return NULL;
}

static bool describe_mapping(void *context, uint64_t address, struct unwind_mapping *found)
{
	const struct stack_copy *copy = context;
	const struct mapping *mapping = copy->find_mapping(copy->context, address);

	if (!mapping || !mapping->binary || mapping->in_kernel)
		return false;

	enum binary_kind kind = binary_get_kind(mapping->binary);
	*found = (struct unwind_mapping){
		.start = mapping->start,
		.end = mapping->end,
		.file_offset = mapping->file_offset,
		.binary = mapping->binary,
		.is_anonymous = kind == BINARY_JIT || kind == BINARY_VDSO,
	};
	return true;
}

/*
 * AMD's precise events, and Intel's before Ice Lake, put their own address among the registers of
 * the interrupt that came a little later. That interrupt's address starts the kernel's chain. Later
 * CPUs keep all the registers, and there a walk from this address leads nowhere, or the same way.
 */
static uint64_t find_interrupt_pc(const struct stack_copy *copy)
{
	uint64_t pc = copy->attr->precise_ip && copy->kernel_chain.count
			      ? words_at(&copy->kernel_chain, 0)
			      : 0;

	return pc == copy->sample->ip ? 0 : pc;
}

/* Why the copy ended before the stack did. */
static enum truncation blame_copy(const struct stack_copy *copy, const struct unwind_chain *chain)
{
	size_t size_bytes = copy->sample->user_stack_bytes;
	/* The size may drop to the modest one while the rate is raised. */
	bool is_full = size_bytes >= MIN(copy->attr->sample_stack_user, ASSURED_COPY_BYTES) ||
		       size_bytes == MODEST_COPY_BYTES;

	if (!size_bytes)
		return TRUNCATION_NO_STACK;
	if (is_full && MAX(size_bytes, chain->needed_bytes) < ASSURED_COPY_BYTES)
		return TRUNCATION_SMALL_COPY;
	/* The program has frame pointers already, and they would have led further. */
	if (copy->sample->call_chain.count >= depth_limit(copy->attr))
		return TRUNCATION_DEPTH_LIMIT;
	return is_full ? TRUNCATION_LARGEST_COPY : TRUNCATION_ABSENT_PAGE;
}

struct sonde_error *stack_copy_unwind(const struct stack_copy *copy, struct unwinder *unwinder,
				      struct unwind_chain *chain)
{
	const struct sample *sample = copy->sample;
	struct unwind_sample state = {
		.arch = copy->arch,
		.register_abi = sample->user_registers.abi,
		.register_mask = copy->attr->sample_regs_user,
		.registers = sample->user_registers.values.bytes,
		.swap = sample->user_registers.values.swap,
		.has_only_pc_and_sp = copy->has_only_pc_and_sp,
		.stack = sample->user_stack,
		.stack_bytes = sample->user_stack_bytes,
		.other_stack = copy->other_stack,
		.kernel_chain = copy->kernel_chain.bytes,
		.kernel_chain_count = copy->kernel_chain.count,
		.managed = copy->managed,
		.find_mapping = describe_mapping,
		.context = (void *)copy,
		.is_called_by_trampoline = runtime_calls_by_trampoline,
	};

	state.pc = find_interrupt_pc(copy);
	TRY(unwinder_walk(unwinder, &state, chain));
	/* A null word where the caller should be passes for the root of a fiber. */
	if (state.pc &&
	    (chain->truncation ? chain->truncation != TRUNCATION_SMALL_COPY : chain->count == 1)) {
		state.pc = 0;
		TRY(unwinder_walk(unwinder, &state, chain));
	}
	if (chain->truncation == TRUNCATION_SMALL_COPY)
		chain->truncation = blame_copy(copy, chain);
	return NULL;
}

static const struct mapping *find_in_space(void *space, uint64_t address)
{
	return space_find(space, address);
}

static struct sonde_error *unwind_copy(struct stack_walker *walker, const struct sample *sample,
				       const struct perf_event_attr *attr, const struct task *task,
				       struct chain *chain)
{
	/* A recording that does not say is unfinished, and most likely read where it was made. */
	const struct arch *arch =
		walker->meta->arch ? arch_from_name(walker->meta->arch) : arch_host();
	struct stack_copy copy = { arch,
				   sample,
				   attr,
				   chain->user,
				   .find_mapping = find_in_space,
				   .context = (void *)task->user_space };
	struct unwind_chain unwound;

	if (!arch_sample_registers(arch)) {
		notes_warn(walker->notes, "stack copies from this architecture cannot be unwound, "
					  "so stacks are only what the kernel could follow");
		if (!chain->user.count)
			chain->truncation = TRUNCATION_UNKNOWN;
		return NULL;
	}
	if (!walker->unwinder)
		TRY(unwinder_new(walker->notes, &walker->unwinder));
	TRY(stack_copy_unwind(&copy, walker->unwinder, &unwound));
	chain->user = (struct words){ (const uint8_t *)unwound.addresses, unwound.count };
	chain->truncation = unwound.truncation;
	return NULL;
}

/* In call-stack mode the CPU keeps the calls that have not returned, in user space only. */
static struct sonde_error *add_branch_calls(struct stack *stack, const struct sample *sample,
					    const struct chain *chain)
{
	size_t count = sample_branch_count(sample);
	uint64_t leaf = sample->cpu_mode == PERF_RECORD_MISC_USER ? sample->ip
			: chain->user.count                       ? words_at(&chain->user, 0)
								  : sample_branch(sample, 0).to;

	TRY(vec_push(&stack->addresses, (struct stack_address){ leaf }));
	for (size_t i = 0; i < count; i++)
		TRY(vec_push(&stack->addresses,
			     (struct stack_address){ sample_branch(sample, i).from }));
	/* Intel's ring has 16 or 32 places, and drops the outermost call when it is full. */
	stack->truncation = count == 16 || count == 32 ? TRUNCATION_UNKNOWN : TRUNCATION_NONE;
	return NULL;
}

/* A kprobe samples a register only if that holds the caller, which the kernel's chain skips. */
static struct sonde_error *add_skipped_caller(struct stack_walker *walker,
					      const struct sample *sample)
{
	const char *name = walker->meta->events.items[sample->origin.event].name;
	struct stack_address caller = { words_at(&sample->interrupt_registers.values, 0), true,
					true };

	if (!name || !text_starts_with(name, "kprobe:") || !walker->stack.addresses.count)
		return NULL;
	return vec_splice(&walker->stack.addresses, 1, 0, &caller, 1);
}

static struct sonde_error *add_callers(struct stack_walker *walker, const struct sample *sample,
				       const struct perf_event_attr *attr, const struct task *task)
{
	struct chain chain = { .is_from_simpleperf = walker->meta->is_from_simpleperf };

	TRY(split_chain(&walker->stack, sample, attr, &chain));
	if (unlikely(attr->sample_regs_intr) && sample->interrupt_registers.values.count == 1)
		TRY(add_skipped_caller(walker, sample));
	if ((attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) &&
	    sample_branch_count(sample))
		return add_branch_calls(&walker->stack, sample, &chain);
	if (sample->user_registers.abi && (attr->sample_type & PERF_SAMPLE_STACK_USER))
		TRY(unwind_copy(walker, sample, attr, task, &chain));
	/*
	 * A precise event in user space can have its interrupt in the kernel, which is no caller.
	 */
	if (sample->cpu_mode == PERF_RECORD_MISC_USER)
		walker->stack.addresses.count = 0;
	walker->stack.truncation = chain.truncation;
	return add_frames(&walker->stack, &chain.user, false);
}

/* Only samples in user space are judged, since their chains need no search for the user's part. */
static inline enum first_link judge_first_link(const struct sample *sample,
					       const struct perf_event_attr *attr,
					       const struct task *task)
{
	const struct words *chain = &sample->call_chain;

	if (attr->sample_max_stack == UNWOUND_MAX_STACK || chain->count < 2 ||
	    sample->user_stack_bytes || sample_branch_count(sample) ||
	    words_at(chain, 0) != PERF_CONTEXT_USER)
		return LINK_UNJUDGED;
	if (chain->count == 2)
		return LINK_BROKEN;

	uint64_t caller = words_at(chain, 2);

	return (caller ^ sample->ip) < NEARBY_CODE_BYTES || space_find(task->user_space, caller)
		       ? LINK_SOUND
		       : LINK_BROKEN;
}

static bool is_on_host(const struct sample *sample)
{
	return sample->cpu_mode == PERF_RECORD_MISC_KERNEL ||
	       sample->cpu_mode == PERF_RECORD_MISC_USER;
}

/* Looked up in the host's address spaces, a guest's address would get a wrong name. */
static inline struct stack_address sampled_address(const struct sample *sample)
{
	return (struct stack_address){ is_on_host(sample) ? sample->ip : 0,
				       sample->cpu_mode == PERF_RECORD_MISC_KERNEL };
}

NOINLINE static struct sonde_error *walk_callers(struct stack_walker *walker,
						 const struct sample *sample,
						 const struct perf_event_attr *attr,
						 const struct task *task, enum stack_extent extent)
{
	struct stack *stack = &walker->stack;
	struct stack_address leaf = sampled_address(sample);

	TRY(add_callers(walker, sample, attr, task));
	stack->truncated = stack->truncation != TRUNCATION_NONE;
	stack->first_link = stack->truncated ? LINK_UNJUDGED : judge_first_link(sample, attr, task);
	if (extent != STACK_WHOLE)
		stack->addresses.count = MIN(stack->addresses.count, 1U);

	if (!stack->addresses.count)
		return vec_push(&stack->addresses, leaf);

	if (!(attr->sample_type & PERF_SAMPLE_IP))
		return NULL;

	/* A precise event's address is better than the chain's first, which the interrupt gave. */
	const struct stack_address *first = stack->addresses.items;
	bool replaces = is_on_host(sample) && first->in_kernel == leaf.in_kernel;
	if (replaces && (!leaf.address || leaf.address == first->address))
		return NULL;
	return vec_splice(&stack->addresses, 0, replaces, &leaf, 1);
}

static inline struct sonde_error *walk_chain(struct stack_walker *walker,
					     const struct sample *sample, const struct task *task,
					     enum stack_extent extent)
{
	const struct perf_event_attr *attr = &walker->meta->events.items[sample->origin.event].attr;
	struct stack *stack = &walker->stack;

	stack->addresses.count = 0;
	stack->truncation = TRUNCATION_NONE;
	if (extent == STACK_WHOLE || may_be_truncated(sample, attr) ||
	    (extent == STACK_LEAF_AND_TRUNCATION && sample->user_registers.abi))
		return walk_callers(walker, sample, attr, task, extent);
	stack->truncated = false;
	stack->first_link = judge_first_link(sample, attr, task);
	return vec_push(&stack->addresses, sampled_address(sample));
}

static void read_tokens(struct stack *stack, bool keeps_machinery)
{
	struct stack_address *addresses = stack->addresses.items;
	size_t kept = 0;

	for (size_t i = 0; i < stack->addresses.count; i++) {
		uint64_t word = addresses[i].address;

		addresses[i].is_return &= !is_token(word);
		if (!is_token(word) || word < TOKEN_MACHINERY)
			addresses[kept++] = addresses[i];
		else if (!keeps_machinery)
			kept -= MIN(kept, word - TOKEN_MACHINERY);
	}
	stack->addresses.count = MAX(kept, 1U);
}

static struct sonde_error *walk_simpleperf_chain(struct stack_walker *walker,
						 const struct sample *sample,
						 const struct task *task, enum stack_extent extent)
{
	bool hides = walker->meta->has_java && !walker->keeps_machinery;

	TRY(walk_chain(walker, sample, task, hides ? STACK_WHOLE : extent));
	/* It has moved each return address back into its call, unless it left the unwinding to us.
	 */
	if (!sample->user_stack_bytes)
		vec_for_each (address, &walker->stack.addresses)
			address->is_return = false;
	if (hides)
		art_frames_hide(&walker->stack, task);
	if (extent != STACK_WHOLE)
		walker->stack.addresses.count = 1;
	return NULL;
}

struct slice stack_recorded_callers(const struct meta *meta, const struct sample *sample)
{
	enum {
		/* The marker of the context, and the sampled address. */
		LEAF_WORDS = 2
	};
	const struct words *chain = &sample->call_chain;
	bool in_kernel = sample->cpu_mode == PERF_RECORD_MISC_KERNEL;

	if (chain->count <= LEAF_WORDS || meta->is_from_simpleperf || sample->user_registers.abi ||
	    sample->interrupt_registers.abi || sample->branches.count ||
	    (!in_kernel && sample->cpu_mode != PERF_RECORD_MISC_USER) ||
	    words_at(chain, 0) != (in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER) ||
	    words_at(chain, 1) != sample->ip || !sample->ip || sample->ip >= PERF_CONTEXT_MAX ||
	    is_token(sample->ip))
		return (struct slice){ 0 };
	return (struct slice){ (const char *)chain->bytes + LEAF_WORDS * sizeof(uint64_t),
			       (chain->count - LEAF_WORDS) * sizeof(uint64_t) };
}

struct sonde_error *stack_walk(struct stack_walker *walker, const struct sample *sample,
			       const struct task *task, enum stack_extent extent,
			       const struct stack **result)
{
	*result = &walker->stack;
	if (unlikely(walker->meta->is_from_simpleperf))
		return walk_simpleperf_chain(walker, sample, task, extent);
	if (likely(!task->tokens) || sample->user_registers.abi)
		return walk_chain(walker, sample, task, extent);
	/* The leaf itself may be machinery. */
	TRY(walk_chain(walker, sample, task, STACK_WHOLE));
	read_tokens(&walker->stack, walker->keeps_machinery);
	if (extent != STACK_WHOLE)
		walker->stack.addresses.count = 1;
	return NULL;
}
