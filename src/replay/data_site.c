#include "replay/data_site.h"

#include "base/text.h"

/* Between a variable and its code lie constants, relocated data, and maybe gaps. */
enum {
	MAX_MAPPINGS_TO_CODE = 8
};

static bool is_in_kernel(const struct task *task, uint64_t address)
{
	return address >> 63 ||
	       (!space_find(task->user_space, address) && space_find(task->kernel_space, address));
}

/* Only code is known by its build, so a variable is found from the nearest code on either side. */
static const struct mapping *find_code(const struct space *space, uint64_t address,
				       enum space_side side)
{
	for (int i = 0; i < MAX_MAPPINGS_TO_CODE; i++) {
		const struct mapping *mapping = space_step(space, &address, side);

		if (!mapping || (mapping->binary && binary_get_kind(mapping->binary) == BINARY_ELF))
			return mapping;
	}
	return NULL;
}

static bool is_loaded(const struct elf_file *file, uint64_t address)
{
	vec_for_each (segment, &file->segments)
		if (segment->type == PT_LOAD && address - segment->address < segment->memory_bytes)
			return true;
	return false;
}

/* A mapping starts at a page, which may be shared with the segment before the code. */
static bool find_load_bias(const struct elf_file *file, const struct mapping *code, uint64_t *bias)
{
	vec_for_each (segment, &file->segments) {
		if (segment->type == PT_LOAD && (segment->flags & PF_X) &&
		    code->file_offset < segment->offset + segment->file_bytes) {
			*bias = code->start - code->file_offset + segment->offset -
				segment->address;
			return true;
		}
	}
	return false;
}

static void find_variable(struct binary *binary, uint64_t address, struct data_site *site)
{
	const struct symbol *symbol = binary_find_symbol(binary, address, 0);

	if (symbol && (symbol->flags & SYMBOL_DATA))
		*site = (struct data_site){ binary_name(binary), symbol, address - symbol->start };
}

/* @holder, if data mappings were recorded, is anonymous for variables that start as zero. */
static bool locate_beside(const struct mapping *code, const struct mapping *holder,
			  uint64_t address, struct data_site *site)
{
	uint64_t bias;

	if (!code ||
	    (holder && holder->path != code->path && !binary_path_is_anonymous(holder->path)))
		return false;

	const struct elf_file *file = binary_code_file(code->binary);
	if (!file || !find_load_bias(file, code, &bias) || !is_loaded(file, address - bias))
		return false;
	site->dso = code->dso;
	find_variable(code->binary, address - bias, site);
	return true;
}

static struct data_site locate_in_kernel(const struct replay *replay, const struct task *task,
					 uint64_t address)
{
	const struct mapping *holder = space_find(task->kernel_space, address);
	struct binary *binary = holder ? holder->binary : replay_kernel(replay);
	struct data_site site = { "[kernel]" };

	if (binary && binary_address(binary, address, 0, 0, &address))
		find_variable(binary, address, &site);
	return site;
}

struct data_site data_site_locate(const struct replay *replay, const struct task *task,
				  uint64_t address)
{
	const struct space *space = task->user_space;
	const struct mapping *holder = space_find(space, address);
	struct data_site site = { 0 };

	if (is_in_kernel(task, address))
		return locate_in_kernel(replay, task, address);
	if (holder)
		site.dso = text_starts_with(holder->path, "//anon") ? "[anon]" : holder->dso;
	if (!locate_beside(find_code(space, address, SPACE_LOW), holder, address, &site))
		locate_beside(find_code(space, address, SPACE_HIGH), holder, address, &site);
	return site;
}

struct data_identity data_identify(const struct task *task, uint64_t address)
{
	const struct mapping *holder = space_find(task->user_space, address);

	if (holder && holder->shared_file)
		return (struct data_identity){ holder->shared_file,
					       address - holder->start + holder->file_offset };
	return (struct data_identity){ is_in_kernel(task, address) ? UINT64_MAX
								   : (uint32_t)task->pid,
				       address };
}
