#include "replay/stack.h"

#include "base/parallel.h"
#include "binary/binary.h"
#include "runtime/runtime.h"

struct stack_walker {
	const struct meta *meta;
	struct notes *notes;
	struct unwinder *unwinder;
	struct stack stack;
};

/* What a sample's call chain holds, besides its kernel frames. */
struct chain {
	struct words user;
	bool truncated;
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
		next[added] = (struct stack_address){ address, in_kernel, added > 0 };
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

	return chain->count >= depth_limit(attr) ||
	       (attr->sample_max_stack == UNWOUND_MAX_STACK && chain->count &&
		words_at(chain, chain->count - 1) == PERF_CONTEXT_USER);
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
		else if (context == PERF_CONTEXT_USER && frames.count)
			chain->user = frames;
		if (!rest.count)
			break;
		context = words_at(&rest, 0);
		chain->truncated = context == PERF_CONTEXT_USER && chain->user.count;
		rest.bytes += sizeof(uint64_t);
		rest.count--;
	}
	chain->truncated |= depth == depth_limit(attr);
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
		.kernel_chain = copy->kernel_chain.bytes,
		.kernel_chain_count = copy->kernel_chain.count,
		.find_mapping = describe_mapping,
		.context = (void *)copy,
		.is_called_by_trampoline = runtime_calls_by_trampoline,
	};

	return unwinder_walk(unwinder, &state, chain);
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
		chain->truncated |= !chain->user.count;
		return NULL;
	}
	if (!walker->unwinder)
		TRY(unwinder_new(walker->notes, &walker->unwinder));
	TRY(stack_copy_unwind(&copy, walker->unwinder, &unwound));
	chain->user = (struct words){ (const uint8_t *)unwound.addresses, unwound.count };
	chain->truncated = unwound.end != UNWIND_ROOT;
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
	stack->truncated = count == 16 || count == 32;
	return NULL;
}

static struct sonde_error *add_callers(struct stack_walker *walker, const struct sample *sample,
				       const struct perf_event_attr *attr, const struct task *task)
{
	struct chain chain = { 0 };

	TRY(split_chain(&walker->stack, sample, attr, &chain));
	if ((attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) &&
	    sample_branch_count(sample))
		return add_branch_calls(&walker->stack, sample, &chain);
	if (sample->user_registers.abi && (attr->sample_type & PERF_SAMPLE_STACK_USER))
		TRY(unwind_copy(walker, sample, attr, task, &chain));
	walker->stack.truncated = chain.truncated;
	return add_frames(&walker->stack, &chain.user, false);
}

struct sonde_error *stack_walk(struct stack_walker *walker, const struct sample *sample,
			       const struct task *task, enum stack_extent extent,
			       const struct stack **result)
{
	const struct perf_event_attr *attr = &walker->meta->events.items[sample->origin.event].attr;
	struct stack *stack = &walker->stack;
	struct stack_address leaf = { sample->ip, sample->cpu_mode == PERF_RECORD_MISC_KERNEL };
	bool on_host = leaf.in_kernel || sample->cpu_mode == PERF_RECORD_MISC_USER;

	*result = stack;
	stack->addresses.count = 0;
	stack->truncated = false;
	/* Looked up in the host's address spaces, a guest's address would get a wrong name. */
	if (!on_host)
		leaf.address = 0;
	if (extent == STACK_WHOLE || may_be_truncated(sample, attr) ||
	    (extent == STACK_LEAF_AND_TRUNCATION && sample->user_registers.abi))
		TRY(add_callers(walker, sample, attr, task));
	if (extent != STACK_WHOLE)
		stack->addresses.count = MIN(stack->addresses.count, 1U);

	if (!stack->addresses.count)
		return vec_push(&stack->addresses, leaf);

	/* A precise event's address is better than the chain's first, which the interrupt gave. */
	const struct stack_address *first = stack->addresses.items;
	bool replaces = on_host && first->in_kernel == leaf.in_kernel;
	if (replaces && (!leaf.address || leaf.address == first->address))
		return NULL;
	return vec_splice(&stack->addresses, 0, replaces, &leaf, 1);
}
