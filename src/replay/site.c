#include "replay/site.h"

#include <inttypes.h>

#include "runtime/runtime.h"

static struct site locate_token(const struct task *task, uint64_t token)
{
	const struct managed_frame **frame = token_map_find(task->tokens, token);

	if (!frame)
		return (struct site){ 0 };
	return (struct site){ (*frame)->module, .managed = *frame,
			      .type = (*frame)->is_marker
					      ? (struct frame_type){ FRAME_MARKER,
								     MARKER_UNKNOWN_FRAMES }
					      : (struct frame_type){ FRAME_INTERPRETED } };
}

struct site site_locate(const struct task *task, const struct stack_address *address,
			uint64_t time_ns)
{
	const struct space *space = address->in_kernel ? task->kernel_space : task->user_space;
	uint64_t ip = stack_code_address(address);
	const struct mapping *mapping = ip ? space_find(space, ip) : NULL;
	struct site site = { .in_kernel = address->in_kernel };

	if (task->tokens && is_token(ip))
		return locate_token(task, ip);
	if (!mapping)
		return site;
	site.dso = mapping->dso;
	site.binary = mapping->binary;
	site.is_function = mapping->is_function;
	site.type = mapping->type;
	site.address = ip - mapping->start + mapping->file_offset;
	if (site.binary &&
	    binary_address(site.binary, ip, mapping->start, mapping->file_offset, &site.address))
		site.symbol = binary_find_symbol(site.binary, site.address, time_ns);
	if (site.symbol && site.symbol->flags & SYMBOL_JIT && runtime_interprets(site.symbol->name))
		site.type.kind = FRAME_INTERPRETED;
	/* A module's addresses change with each load, and its offsets do not. */
	if (!site.symbol && site.binary && binary_get_kind(site.binary) == BINARY_MODULE)
		site.address = ip - mapping->start;
	/* Nothing says where nameless JIT functions start, so a region counts as one. */
	if (!site.symbol && site.binary && binary_get_kind(site.binary) == BINARY_JIT)
		site.address = mapping->start;
	return site;
}

void site_choose_twin(struct site *site, const struct task *task,
		      const struct stack_address *caller, uint64_t time_ns)
{
	struct site call = site_locate(task, caller, time_ns);

	/* If the caller was folded too, its debug info may be that of a twin that calls another. */
	if (call.symbol && !site_is_folded(&call))
		site->symbol = binary_choose_twin(site->symbol, call.binary, call.address + 1);
}

void site_append_name(const struct site *site, struct buffer *name)
{
	if (site->symbol)
		binary_name_symbol(site->binary, site->symbol, name);
	else if (site->managed)
		buffer_append_string(name, site->managed->function);
	else if (site->dso && !site->is_function && site->type.kind != FRAME_MARKER)
		buffer_printf(name, "%s+0x%" PRIx64, site->dso, site->address);
	else
		buffer_append_string(name, site_dso(site));
}
