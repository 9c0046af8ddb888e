#include "trace/pt/code.h"

#include "arch/stepping.h"
#include "os/boot.h"
#include "perfdata/intel_pt.h"
#include "trace/pt/library.h"

enum {
	/* Of files that stay mapped, with what libipt has learnt of their blocks. */
	SECTION_CACHE_BYTES = 1 << 30,
};

struct place_key {
	const struct space *space;
	uint64_t address;
};

static uint64_t hash_place_key(struct place_key key)
{
	return hash_combine((uintptr_t)key.space, key.address);
}

static bool equal_place_key(struct place_key a, struct place_key b)
{
	return a.space == b.space && a.address == b.address;
}

DEFINE_MAP(place_map, struct place_key, struct pt_place *, hash_place_key, equal_place_key)
DEFINE_MAP(image_map, uint64_t, struct pt_image *, hash_u64, equal_u64)

struct pt_code {
	const struct pt_code_library *library;
	struct task task;
	uint64_t latest_ns;
	/* By user address space. Each gains a file when code in that is first asked for. */
	struct image_map images;
	bool image_is_stale;
	uint64_t unlisted_address;
	struct place_map places;
	struct arena arena;
};

/* The kernel patches itself as it boots, so no file has what the CPU ran. */
static struct sonde_error *open_kernel_memory(struct kcore *memory, const struct meta *meta)
{
	uint64_t boot_id = meta_number(meta, FACT_BOOT_ID);

	if (!boot_id || boot_id != boot_id_read())
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "the kernel's part of the trace cannot be decoded: that takes a "
				 "recording that sonde made since the last boot\n"
				 "pass the text that 'perf script --itrace=be' makes of it");

	struct sonde_error *error = kcore_open_running(memory);

	return error ? error_advise(error, "only root can decode the kernel's part of a trace")
		     : NULL;
}

struct sonde_error *pt_code_library_open(struct pt_code_library *library,
					 const struct recording *recording)
{
	const struct meta_event *event = intel_pt_find_event(recording->meta);

	*library =
		(struct pt_code_library){ recording->replay, ipt.pt_iscache_alloc(NULL), { -1 } };
	if (!library->sections)
		return error_no_memory();
	ipt.pt_iscache_set_limit(library->sections, SECTION_CACHE_BYTES);
	if (event && !event->attr.exclude_kernel)
		notes_demote(recording->notes,
			     open_kernel_memory(&library->kernel, recording->meta));
	return NULL;
}

void pt_code_library_close(struct pt_code_library *library)
{
	if (!library->sections)
		return;
	ipt.pt_iscache_free(library->sections);
	kcore_close(&library->kernel);
}

struct sonde_error *pt_code_new(const struct pt_code_library *library, struct pt_code **code)
{
	*code = calloc(1, sizeof(**code));
	if (!*code)
		return error_no_memory();
	(*code)->library = library;
	return NULL;
}

void pt_code_free(struct pt_code *code)
{
	if (!code)
		return;
	map_for_each (entry, &code->images)
		ipt.pt_image_free(entry->value);
	image_map_free(&code->images);
	place_map_free(&code->places);
	arena_free(&code->arena);
	free(code);
}

void pt_code_select(struct pt_code *code, int32_t pid, int32_t tid, uint64_t time_ns,
		    uint64_t latest_ns)
{
	code->task = replay_task(code->library->replay, pid, tid,
				 (struct moment){ time_ns, UINT64_MAX });
	code->latest_ns = latest_ns;
	code->image_is_stale = true;
}

static const struct mapping *find_user_mapping(struct pt_code *code, uint64_t address)
{
	const struct mapping *mapping = space_find(code->task.user_space, address);

	if (mapping)
		return mapping;
	pt_code_select(code, code->task.pid, code->task.tid, code->latest_ns, code->latest_ns);
	return space_find(code->task.user_space, address);
}

static struct cursor jit_code_at(struct binary *binary, uint64_t address)
{
	const struct symbol *symbol = binary_find_symbol(binary, address, 0);
	struct cursor code = cursor_over(NULL, 0);

	/*
	 * A jitdump's times are not on the trace's clock, so reused addresses cannot be told apart.
	 */
	if (symbol && !binary_changes_over_time(binary, address)) {
		code = binary_symbol_code(binary, symbol);
		cursor_bytes(&code, address - symbol->start);
	}
	return code;
}

static size_t read_code(struct pt_code *code, uint64_t address, uint8_t *bytes, size_t size_bytes)
{
	if (pt_address_is_kernel(address))
		return kcore_read(&code->library->kernel, address, bytes, size_bytes);

	const struct mapping *mapping = find_user_mapping(code, address);
	struct binary *binary = mapping ? mapping->binary : NULL;
	struct cursor found = cursor_over(NULL, 0);

	if (binary && binary_get_kind(binary) == BINARY_JIT)
		found = jit_code_at(binary, address);
	else if (binary && binary_code_file(binary))
		found = cursor_at(&binary_code_file(binary)->content,
				  address - mapping->start + mapping->file_offset);
	size_bytes = MIN(size_bytes, cursor_left(&found));
	memcpy(bytes, found.next, size_bytes);
	return size_bytes;
}

static int read_unlisted(uint8_t *bytes, size_t size_bytes, const struct pt_asid *space UNUSED,
			 uint64_t address, void *context)
{
	struct pt_code *code = context;
	size_t read_bytes = read_code(code, address, bytes, size_bytes);

	if (!pt_address_is_kernel(address)) {
		code->unlisted_address = address;
		code->image_is_stale = true;
	}
	return read_bytes ? (int)read_bytes : -pte_nomap;
}

static bool is_still_at_path(const struct elf_file *file)
{
	struct stat status;

	return file->path[0] != '[' && stat(file->path, &status) == 0 &&
	       status.st_dev == file->status.st_dev && status.st_ino == file->status.st_ino;
}

/* libipt remembers the blocks only of code that it has mapped itself, which is much faster. */
static void list_file(const struct pt_code *code, struct pt_image *image, uint64_t address)
{
	struct pt_image_section_cache *sections = code->library->sections;
	struct mapping visible;

	if (!space_next(code->task.user_space, address, &visible) || !visible.binary ||
	    binary_get_kind(visible.binary) != BINARY_ELF)
		return;
	const struct elf_file *file = binary_code_file(visible.binary);
	if (!file || !is_still_at_path(file))
		return;
	int id = ipt.pt_iscache_add_file(sections, file->path, visible.file_offset,
					 visible.end - visible.start, visible.start);
	if (id > 0)
		ipt.pt_image_add_cached(image, sections, id, NULL);
}

struct sonde_error *pt_code_prepare(struct pt_code *code, struct pt_block_decoder *decoder)
{
	struct image_map_entry *entry;

	if (likely(!code->image_is_stale))
		return NULL;
	code->image_is_stale = false;
	TRY(image_map_insert(&code->images, (uintptr_t)code->task.user_space, &entry, NULL));
	if (!entry->value) {
		entry->value = ipt.pt_image_alloc(NULL);
		if (!entry->value)
			return error_no_memory();
		ipt.pt_image_set_callback(entry->value, read_unlisted, code);
	}
	if (code->unlisted_address)
		list_file(code, entry->value, TAKE(code->unlisted_address));
	ipt.pt_blk_set_image(decoder, entry->value);
	return NULL;
}

/* libipt does not always say what ends a block that it has seen before. */
static void classify(struct pt_code *code, struct pt_place *place)
{
	static const struct {
		enum pt_exit exit;
		enum branch_kind kind;
	} meanings[STEP_CLASS_COUNT] = {
		[STEP_CALL] = { EXIT_ALWAYS, BRANCH_CALL },
		[STEP_RETURN] = { EXIT_ALWAYS, BRANCH_RETURN },
		[STEP_JUMP] = { EXIT_ALWAYS, BRANCH_JUMP },
		[STEP_CONDITIONAL] = { EXIT_IF_TAKEN, BRANCH_JUMP },
		[STEP_SYSCALL] = { EXIT_ALWAYS, BRANCH_SYSCALL },
		[STEP_KERNEL_RETURN] = { EXIT_ALWAYS, BRANCH_RESUME },
	};
	uint8_t bytes[STEPPING_CODE_BYTES] = { 0 };

	read_code(code, place->place.address, bytes, sizeof(bytes));
	struct step_instruction instruction = x86_64_stepping.classify(bytes);
	place->exit = meanings[instruction.class].exit;
	place->kind = meanings[instruction.class].kind;
	place->size_bytes = instruction.size_bytes;
}

static struct sonde_error *add_place(struct pt_code *code, struct place_key key,
				     struct pt_place **result)
{
	struct stack_address address = { key.address, pt_address_is_kernel(key.address) };
	struct pt_place *place = arena_alloc(&code->arena, sizeof(*place));

	if (!place)
		return error_no_memory();
	place->place.address = key.address;
	classify(code, place);
	place->site = site_locate(&code->task, &address, 0);
	place->place.is_entry = site_is_entry(&place->site);
	*result = place;
	/* Under the space in which it was found, which may be a later one. */
	if (!address.in_kernel)
		key.space = code->task.user_space;
	return place_map_set(&code->places, key, place);
}

struct sonde_error *pt_code_place(struct pt_code *code, uint64_t address, struct pt_place **place)
{
	const struct task *task = &code->task;
	struct place_key key = { pt_address_is_kernel(address) ? task->kernel_space
							       : task->user_space,
				 address };
	struct pt_place **known = place_map_find(&code->places, key);

	if (unlikely(!known))
		return add_place(code, key, place);
	*place = *known;
	return NULL;
}
