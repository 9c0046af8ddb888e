/*
 * What sonde reads of a running system. One more byte after the input chooses a reader. The linker
 * sends sonde's open() and fopen() here, so that the input is every file in /proc.
 */
#include <fcntl.h>

#include "base/file.h"
#include "capture/kernel_code.h"
#include "disasm/disassembler.h"
#include "exporter/past_profile.h"
#include "fuzz.h"
#include "os/cgroup.h"
#include "os/jit_file.h"
#include "os/kcore.h"
#include "os/process.h"
#include "os/search/apps.h"
#include "os/search/containers.h"
#include "runtime/program.h"
#include "runtime/runtime.h"
#include "trace/indirect_function.h"

/* From outside these files, only a socket or a BPF program leads to their parsers. */
/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "capture/bpf_code.c"
#include "exporter/http.c"
#include "os/open_files.c"
/* NOLINTEND(bugprone-suspicious-include) */

static struct buffer input;
static const char *input_path;
static bool has_opened_input;

static const char *redirect(const char *path)
{
	if (!text_starts_with(path, "/proc/") || text_starts_with(path, "/proc/self/") ||
	    !input_path)
		return path;
	has_opened_input = true;
	return input_path;
}

int real_open(const char *path, int flags, mode_t mode) __asm__("__real_open64");
int wrap_open(const char *path, int flags, mode_t mode) __asm__("__wrap_open64");
FILE *real_fopen(const char *path, const char *mode) __asm__("__real_fopen64");
FILE *wrap_fopen(const char *path, const char *mode) __asm__("__wrap_fopen64");

int wrap_open(const char *path, int flags, mode_t mode)
{
	return real_open(redirect(path), flags, mode);
}

FILE *wrap_fopen(const char *path, const char *mode)
{
	return real_fopen(redirect(path), mode);
}

/* Or a target that the linker no longer helps would test nothing. */
static void expect_input_opened(void)
{
	if (!TAKE(has_opened_input))
		abort();
}

static struct sonde_error *read_sockets(void)
{
	static const char *const tables[] = { "tcp", "unix" };
	CLEANUP(open_files_free) struct open_files files = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		read_table(&files, 1, tables[i]);
	expect_input_opened();
	return NULL;
}

static struct sonde_error *read_kernel(void)
{
	CLEANUP(kernel_code_free) struct kernel_code code = { true, -1 };
	CLEANUP(kcore_close) struct kcore copy = { 0 };
	CLEANUP(buffer_free) struct buffer records = { 0 };
	uint8_t bytes[64];
	int fd;

	TRY(kernel_code_update(&code,
			       &(struct builder){ &records, &(struct perf_event_attr){ 0 } }));
	expect_input_opened();

	struct sonde_error *error = kcore_copy_code(&fd);

	expect_input_opened();
	TRY(error);
	TRY(kcore_open(&copy, fd));
	vec_for_each (segment, &copy.segments)
		if (kcore_read(&copy, segment->p_vaddr + 1, bytes, sizeof(bytes)) > sizeof(bytes))
			abort();
	return NULL;
}

static struct sonde_error *read_btf_names(void)
{
	CLEANUP(buffer_free) struct buffer names = { 0 };

	for (uint32_t id = 0; id < 16; id++)
		buffer_append_string(&names, find_function_name(&input, id) ?: "");
	return NULL;
}

/* The input's first line is the one of "stat", and the rest is every other file. */
static struct sonde_error *read_process_file(const struct machine *machine UNUSED, const char *path,
					     size_t limit_bytes UNUSED, struct buffer *content)
{
	const char *text = buffer_string(&input), *rest = strchrnul(text, '\n');

	if (text_ends_with(path, "/stat"))
		buffer_append(content, text, rest - text);
	else
		buffer_append(content, rest, input.bytes.count - (rest - text));
	return buffer_check(content);
}

static struct sonde_error *list_processes(const struct machine *machine UNUSED,
					  const char *path UNUSED, struct arena *arena UNUSED,
					  string_vec *names)
{
	return vec_push(names, "7") ?: vec_push(names, "8");
}

static struct sonde_error *read_processes(void)
{
	const struct machine machine = { read_process_file, list_processes };
	CLEANUP(process_list_free) struct process_list list = { 0 };

	process_inner_pid(7);
	expect_input_opened();
	cgroup_of_process(buffer_string(&input));
	apps_includes(&machine, "app", 7, "app");
	TRY(process_list_read(&list, &machine));
	error_discard(containers_choose(&list, "web"));
	return process_list_choose_named(&list, "^serv", false);
}

static struct sonde_error *follow_jit_map(void)
{
	CLEANUP(closep) int fd = open(input_path, O_RDONLY | O_CLOEXEC);
	CLEANUP(buffer_free) struct buffer lines = { 0 };
	uint64_t offset = 0;

	TRY(jit_map_read(fd, "map", true, &offset, &lines));
	TRY(jit_map_read(fd, "map", false, &offset, &lines));
	if (offset > input.bytes.count || strlen(buffer_string(&lines)) != lines.bytes.count)
		abort();
	return NULL;
}

static struct sonde_error *read_indirect_functions(void)
{
	CLEANUP(binary_set_freep) struct binary_set *set = NULL;
	CLEANUP(vec_free) symbol_vec functions = { 0 };
	const struct symbol *chosen;
	struct binary *binary;
	uint64_t slot;

	TRY(binary_set_new(&(struct binary_options){ .offline = true }, &set));
	TRY(binary_set_get(set, &(struct binary_key){ input_path }, &binary));
	TRY(binary_list_functions(binary, "indirect", &functions));
	if (!functions.count || !binary_code_file(binary))
		return NULL;
	TRY(indirect_find_slot(binary, functions.items[0]->start, &slot));
	return indirect_read_choice(binary, getpid(), 1, slot, &chosen);
}

/* The input is a program that has been loaded as it is, and is sampled for the first time. */
static struct sonde_error *recognise_program(void)
{
	CLEANUP(closep) int fd = open(input_path, O_RDONLY | O_CLOEXEC);
	CLEANUP(image_symbols_free) struct image_symbols symbols = { 0 };
	CLEANUP(managed_stack_free) struct managed_stack stack = { 0 };
	struct sampled_thread thread = { getpid(),
					 1,
					 .arch = &arch_x86_64,
					 .sp = FUZZ_BASE,
					 .stack = fuzz_memory(input.bytes.items, input.bytes.count),
					 .stack_bytes = 256 };
	uint64_t bias;

	image_build_id(fd);
	image_find_code(fd, FUZZ_BASE, 0, true, &(struct image_code){ 0 });
	command_is_python(input_path);
	error_discard(read_indirect_functions());
	if (!image_symbols_load(fd, &symbols) || !image_find_bias(&symbols, FUZZ_BASE, 0, &bias))
		return NULL;

	const struct runtime *runtime = runtime_recognise(&symbols);

	if (!runtime || !runtime->reader_bytes)
		return NULL;

	CLEANUP(freep) struct runtime_reader *reader = calloc(1, runtime->reader_bytes);

	if (!reader)
		return error_no_memory();
	reader->image = (struct runtime_image){ runtime, "/program", &symbols, bias, getpid() };
	TRY(frame_table_new(&reader->frames));

	struct sonde_error *error = runtime->read(reader, &thread, &stack);

	runtime->close(reader);
	frame_table_free(reader->frames);
	return error;
}

/* The first byte chooses the architecture. */
static struct sonde_error *disassemble(void)
{
	static const char *const names[] = { "ppc64le", "riscv64", "s390x", "x86_64", "aarch64" };
	static struct disassembler *made[ARRAY_SIZE(names)];
	struct cursor code = cursor_over(input.bytes.items, MIN(input.bytes.count, (size_t)256));
	size_t choice = cursor_u8(&code) % ARRAY_SIZE(names);

	if (!made[choice])
		TRY(disassembler_new(arch_from_name(names[choice]), &made[choice]));
	disassembler_begin(made[choice], FUZZ_BASE, NULL);
	for (uint64_t address = FUZZ_BASE; cursor_left(&code);) {
		struct instruction next =
			disassembler_next(made[choice], &code, address, ARCH_MODE_NATIVE);

		if (!next.size_bytes || MAX(next.operands_at, next.target_at) > strlen(next.text))
			abort();
		address += next.size_bytes;
	}
	return NULL;
}

/*
 * These two stand in for libmicrohttpd, which splits a request. The input is its result: names and
 * values with a zero byte after each.
 */
static const char *look_up_value(struct MHD_Connection *connection UNUSED,
				 enum MHD_ValueKind kind UNUSED, const char *wanted)
{
	for (struct cursor rest = cursor_over(input.bytes.items, input.bytes.count);
	     cursor_left(&rest);) {
		const char *name = cursor_string(&rest), *value = cursor_string(&rest);

		if (strcasecmp(name, wanted) == 0)
			return rest.failed ? NULL : value;
	}
	return NULL;
}

static int list_values(struct MHD_Connection *connection UNUSED, enum MHD_ValueKind kind,
		       MHD_KeyValueIterator take, void *context)
{
	for (struct cursor rest = cursor_over(input.bytes.items, input.bytes.count);
	     cursor_left(&rest);) {
		const char *name = cursor_string(&rest), *value = cursor_string(&rest);

		if (take(context, kind, name, rest.failed ? NULL : value) == MHD_NO)
			break;
	}
	return 0;
}

static struct sonde_error *read_request(void)
{
	CLEANUP(past_request_free) struct past_request past = { 0 };
	CLEANUP(users_free) struct users users = { 0 };
	const struct http_request request = { 0 };

	mhd.MHD_lookup_connection_value = look_up_value;
	mhd.MHD_get_connection_values = list_values;
	accepts_gzip(&request);
	if (!error_discard(users_read(&users, input_path)))
		users_admit(&users, "ada", "secret");
	return past_request_is_meant(&request) ? past_request_parse(&past, &request, "node") : NULL;
}

struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes)
{
	static struct sonde_error *(*const readers[UINT8_MAX + 1])(void) = {
		['b'] = read_btf_names, ['d'] = disassemble,       ['h'] = read_request,
		['j'] = follow_jit_map, ['k'] = read_kernel,       ['n'] = read_sockets,
		['p'] = read_processes, ['r'] = recognise_program,
	};

	if (!size_bytes-- || !readers[bytes[size_bytes]])
		return NULL;
	buffer_free(&input);
	buffer_append(&input, bytes, size_bytes);
	TRY(buffer_check(&input));
	input_path = fuzz_file(bytes, size_bytes);
	has_opened_input = false;
	return readers[bytes[size_bytes]]();
}
