#include "capture/kernel_code.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/hash.h"
#include "capture/bpf_code.h"
#include "capture/image.h"

struct kernel_module {
	char name[64];
	uint64_t start, size_bytes;
};

/*
 * The symbol at which the kernel's code starts. The list is sorted and slow to produce, so reading
 * stops there. The address is 0 if the kernel hides it.
 */
static uint64_t find_kernel_start(char symbol[static 16])
{
	CLEANUP(fclosep) FILE *symbols = fopen("/proc/kallsyms", "re");
	CLEANUP(freep) char *line = NULL;
	size_t capacity = 0;
	uint64_t address;

	while (symbols && getline(&line, &capacity, symbols) > 0)
		if (sscanf(line, "%" SCNx64 " %*c %15s", &address, symbol) == 2 &&
		    (strcmp(symbol, "_text") == 0 || strcmp(symbol, "_stext") == 0))
			return address;
	return 0;
}

static int compare_modules(const void *a, const void *b)
{
	return COMPARE(((const struct kernel_module *)a)->start,
		       ((const struct kernel_module *)b)->start);
}

/*
 * The list has the address of each module's code, but the size of its code and data together. Those
 * may lie apart, with other modules' code in between.
 */
static struct sonde_error *list_modules(struct kernel_code *code)
{
	CLEANUP(fclosep) FILE *list = fopen("/proc/modules", "re");
	CLEANUP(freep) char *line = NULL;
	size_t capacity = 0;

	while (list && getline(&line, &capacity, list) > 0) {
		struct kernel_module module;

		if (sscanf(line, "%63s %" SCNu64 " %*s %*s %*s %" SCNx64, module.name,
			   &module.size_bytes, &module.start) != 3 ||
		    !module.start)
			continue;
		TRY(vec_push(&code->modules, module));
	}
	vec_sort(&code->modules, compare_modules);
	vec_for_each (module, &code->modules)
		if (module < vec_last(&code->modules))
			module->size_bytes =
				MIN(module->size_bytes, module[1].start - module->start);
	return NULL;
}

static void describe(const struct builder *builder, struct mmap_record mapping, const char *notes)
{
	mapping.pid = NO_PID;
	mapping.in_kernel = mapping.executable = true;
	mapping.build_id = image_build_id_of_notes(notes);
	build_mmap(builder, &mapping);
}

static void describe_module(const struct builder *builder, const struct kernel_module *module)
{
	char label[sizeof(module->name) + 2], notes[sizeof(module->name) + 64];

	snprintf(label, sizeof(label), "[%s]", module->name);
	snprintf(notes, sizeof(notes), "/sys/module/%s/notes/.note.gnu.build-id", module->name);
	describe(builder,
		 (struct mmap_record){
			 .start = module->start, .size_bytes = module->size_bytes, .path = label },
		 notes);
}

static int64_t read_uevent_number(void)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	error_discard(file_read_attribute(&text, "/sys/kernel/uevent_seqnum"));
	return strtoll(buffer_string(&text), NULL, 10);
}

struct sonde_error *kernel_code_describe(struct kernel_code *code, const struct builder *builder,
					 struct notes *notes)
{
	char symbol[16], path[64];
	uint64_t start = find_kernel_start(symbol), end = UINT64_MAX;

	if (!start) {
		notes_warn(notes, "the kernel hides its addresses, so its functions will have no "
				  "names\nrecord as root, or set kernel.kptr_restrict to 0");
		return NULL;
	}
	code->is_described = true;
	code->uevent_number = read_uevent_number();
	TRY(list_modules(code));
	vec_for_each (module, &code->modules)
		if (module->start > start)
			end = MIN(end, module->start);
	snprintf(path, sizeof(path), "[kernel.kallsyms]%s", symbol);
	describe(builder,
		 (struct mmap_record){ .start = start,
				       .size_bytes = end - start,
				       .file_offset = start,
				       .path = path },
		 "/sys/kernel/notes");
	vec_for_each (module, &code->modules)
		describe_module(builder, module);
	bpf_code_describe(builder);
	return buffer_check(builder->out);
}

static bool has_module(const struct kernel_code *code, const struct kernel_module *wanted)
{
	vec_for_each (module, &code->modules)
		if (module->start == wanted->start && equal_string(module->name, wanted->name))
			return true;
	return false;
}

struct sonde_error *kernel_code_update(struct kernel_code *code, const struct builder *builder)
{
	int64_t uevent_number = code->is_described ? read_uevent_number() : 0;

	if (uevent_number == code->uevent_number)
		return NULL;

	CLEANUP(kernel_code_free) struct kernel_code before = *code;

	*code = (struct kernel_code){ true, uevent_number };
	TRY(list_modules(code));
	vec_for_each (module, &code->modules)
		if (!has_module(&before, module))
			describe_module(builder, module);
	return buffer_check(builder->out);
}

void kernel_code_free(struct kernel_code *code)
{
	vec_free(&code->modules);
}
