/* /proc/kallsyms lists these too, but at its very end, and without their sizes. */
#include "capture/bpf_code.h"

#include <endian.h>
#include <inttypes.h>
#include <linux/bpf.h>
#include <linux/btf.h>
#include <sys/syscall.h>

enum {
	/* The kernel's own limit for one program. */
	MAX_FUNCTIONS = 256,
	NAME_BYTES = 512,
};

struct program {
	struct bpf_prog_info info;
	uint64_t starts[MAX_FUNCTIONS];
	uint32_t sizes[MAX_FUNCTIONS];
	uint8_t tags[MAX_FUNCTIONS][BPF_TAG_SIZE];
	struct bpf_func_info functions[MAX_FUNCTIONS];
};

static int bpf_call(enum bpf_cmd command, union bpf_attr *attr)
{
	return syscall(SYS_bpf, command, attr, sizeof(*attr));
}

/* The kernel wants every byte that a command does not use to be zero. */
static union bpf_attr *blank(union bpf_attr *attr)
{
	return memset(attr, 0, sizeof(*attr));
}

static bool read_object(enum bpf_cmd open_command, uint32_t id, void *info, size_t size_bytes)
{
	union bpf_attr attr;

	blank(&attr)->start_id = id;
	CLEANUP(closep) int fd = bpf_call(open_command, &attr);

	blank(&attr)->info.bpf_fd = fd;
	attr.info.info_len = size_bytes;
	attr.info.info = (uintptr_t)info;
	return fd >= 0 && bpf_call(BPF_OBJ_GET_INFO_BY_FD, &attr) == 0;
}

static bool read_program(uint32_t id, struct program *program)
{
	*program = (struct program){ .info = {
					     .nr_jited_ksyms = MAX_FUNCTIONS,
					     .jited_ksyms = (uintptr_t)program->starts,
					     .nr_jited_func_lens = MAX_FUNCTIONS,
					     .jited_func_lens = (uintptr_t)program->sizes,
					     .nr_prog_tags = MAX_FUNCTIONS,
					     .prog_tags = (uintptr_t)program->tags,
					     .nr_func_info = MAX_FUNCTIONS,
					     .func_info_rec_size = sizeof(*program->functions),
					     .func_info = (uintptr_t)program->functions,
				     } };
	return read_object(BPF_PROG_GET_FD_BY_ID, id, &program->info, sizeof(program->info));
}

/* Leaves @btf empty if the program has none. */
static void read_btf(uint32_t id, struct buffer *btf)
{
	struct bpf_btf_info info = { 0 };

	if (!id || !read_object(BPF_BTF_GET_FD_BY_ID, id, &info, sizeof(info)) ||
	    error_discard(vec_reserve(&btf->bytes, info.btf_size)))
		return;
	info = (struct bpf_btf_info){ .btf = (uintptr_t)btf->bytes.items,
				      .btf_size = info.btf_size };
	if (read_object(BPF_BTF_GET_FD_BY_ID, id, &info, sizeof(info)))
		btf->bytes.count = info.btf_size;
}

/* How many words follow a type of each kind: a fixed number, and some for each of its members. */
static const struct {
	uint8_t fixed, each;
} type_words[] = {
	[BTF_KIND_INT] = { 1 },       [BTF_KIND_ARRAY] = { 3 },
	[BTF_KIND_STRUCT] = { 0, 3 }, [BTF_KIND_UNION] = { 0, 3 },
	[BTF_KIND_ENUM] = { 0, 2 },   [BTF_KIND_FUNC_PROTO] = { 0, 2 },
	[BTF_KIND_VAR] = { 1 },       [BTF_KIND_DATASEC] = { 0, 3 },
	[BTF_KIND_DECL_TAG] = { 1 },  [BTF_KIND_ENUM64] = { 0, 3 },
};

/* Null if there is none, or if a kind that is not known hides it. */
static const char *find_function_name(const struct buffer *btf, uint32_t type_id)
{
	const struct btf_header *header = (const void *)btf->bytes.items;

	if (btf->bytes.count < sizeof(*header))
		return NULL;

	struct cursor all = cursor_over(btf->bytes.items, btf->bytes.count);
	struct cursor types = cursor_at(&all, header->hdr_len + header->type_off);

	for (uint32_t id = 1; id <= type_id; id++) {
		/* A struct btf_type, which need not be aligned. */
		struct cursor type = cursor_split(&types, sizeof(struct btf_type));
		uint32_t name_at = cursor_u32(&type), info = cursor_u32(&type);
		unsigned int kind = BTF_INFO_KIND(info);

		if (types.failed || kind >= ARRAY_SIZE(type_words))
			break;
		if (id == type_id && kind == BTF_KIND_FUNC) {
			struct cursor name =
				cursor_at(&all, header->hdr_len + header->str_off + name_at);

			return cursor_string(&name);
		}
		cursor_array(&types,
			     type_words[kind].fixed + type_words[kind].each * BTF_INFO_VLEN(info),
			     sizeof(uint32_t));
	}
	return NULL;
}

static void describe_program(const struct builder *builder, const struct program *program)
{
	const struct bpf_prog_info *info = &program->info;
	CLEANUP(buffer_free) struct buffer btf = { 0 };

	read_btf(info->btf_id, &btf);
	for (size_t i = 0; i < MIN(info->nr_jited_ksyms, MAX_FUNCTIONS) && program->starts[i];
	     i++) {
		const char *function = find_function_name(&btf, program->functions[i].type_id)
					       ?: i ? "F"
						    : info->name;
		char name[NAME_BYTES];
		uint64_t tag;

		memcpy(&tag, program->tags[i], sizeof(tag));
		snprintf(name, sizeof(name), "bpf_prog_%016" PRIx64 "%s%s", be64toh(tag),
			 *function ? "_" : "", function);
		build_kernel_symbol(builder, &(struct kernel_symbol){
						     program->starts[i], program->sizes[i],
						     PERF_RECORD_KSYMBOL_TYPE_BPF, .name = name });
	}
}

void bpf_code_describe(const struct builder *builder)
{
	struct program program;
	union bpf_attr attr;

	for (blank(&attr); bpf_call(BPF_PROG_GET_NEXT_ID, &attr) == 0; attr.start_id = attr.next_id)
		if (read_program(attr.next_id, &program))
			describe_program(builder, &program);
}
