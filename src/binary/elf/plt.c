#include "binary/elf/plt.h"

#include "arch/encoding.h"
#include "base/map.h"
#include "base/text.h"
#include "binary/elf/elf_symbols.h"
#include "binary/elf/relocation.h"

struct stub {
	uint64_t address, slot;
	uint32_t size_bytes;
	/* Instead of a GOT address, @slot is an offset into the PLT's table of relocations. */
	bool by_relocation;
	/* Zero unless it calls an ifunc of its own binary. */
	uint64_t resolver;
	const char *target;
};

struct plt {
	struct elf_file *file;
	VEC(struct stub) stubs;
	/* Indexes in @stubs. */
	struct index_map by_slot, by_relocation;
	/* One more than the index of the symbol that names each resolver and ifunc stub, or 0. */
	struct index_map ifunc_names;
};

/* Reads the stub at @code, whose address is set, and leaves @code after its last instruction. */
typedef bool stub_decoder(const struct elf_file *file, struct cursor *code, struct stub *stub);

static bool skip_bytes(struct cursor *code, const char *bytes)
{
	size_t length = strlen(bytes);

	return cursor_left(code) >= length && memcmp(code->next, bytes, length) == 0 &&
	       cursor_bytes(code, length);
}

static bool decode_x86(const struct elf_file *file, struct cursor *code, struct stub *stub)
{
	bool is_i386 = file->machine == EM_386;
	const uint8_t *start = code->next;
	bool has_endbr = skip_bytes(code, is_i386 ? "\xf3\x0f\x1e\xfb" : "\xf3\x0f\x1e\xfa");

	/* With IBT, the half that runs on the first call stands apart: push $N. */
	if (has_endbr && skip_bytes(code, "\x68")) {
		stub->slot = cursor_u32(code) * (uint64_t)(is_i386 ? 1 : sizeof(Elf64_Rela));
		stub->by_relocation = true;
		return true;
	}
	if (skip_bytes(code, is_i386 ? "\xb9" : "\x41\xbb")) /* mold's mov $N, %r11d */
		cursor_u32(code);
	skip_bytes(code, "\xf2");           /* bnd */
	if (skip_bytes(code, "\xff\x25")) { /* jmp *slot */
		uint32_t operand = cursor_u32(code);

		stub->slot =
			is_i386 ? operand : stub->address + (code->next - start) + (int32_t)operand;
		return true;
	}
	if (!is_i386 || !skip_bytes(code, "\xff\xa3")) /* jmp *offset(%ebx) */
		return false;

	const struct elf_section *got =
		elf_file_section(file, ".got.plt") ?: elf_file_section(file, ".got");

	stub->slot = (uint32_t)((got ? got->address : 0) + cursor_u32(code));
	return true;
}

static bool decode_arm64(const struct elf_file *file UNUSED, struct cursor *code, struct stub *stub)
{
	uint64_t pc = stub->address + (skip_bytes(code, "\x5f\x24\x03\xd5") ? 4 : 0); /* bti c */

	code->swap = false;
	uint32_t adrp = le32toh(cursor_u32(code)), ldr = le32toh(cursor_u32(code));
	int64_t pages = encoding_signed((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), 21);

	stub->slot = (pc & ~UINT64_C(0xfff)) + pages * 4096 + (ldr >> 10 & 0xfff) * 8;
	/* adrp x16, page; ldr x17, [x16, offset] */
	return (adrp & 0x9f00001f) == 0x90000010 && (ldr & 0xffc003ff) == 0xf9400211;
}

static uint32_t arm_immediate(uint32_t instruction)
{
	uint32_t value = instruction & 0xff, rotation = instruction >> 7 & 0x1e;

	return value >> rotation | value << (-rotation & 31);
}

static bool decode_arm(const struct elf_file *file UNUSED, struct cursor *code, struct stub *stub)
{
	uint32_t slot = stub->address + 8;
	uint32_t instruction = cursor_u32(code);

	if ((instruction & 0xffff) == 0x4778) { /* bx pc, for callers in the Thumb state */
		slot += 4;
		instruction = cursor_u32(code);
	}
	if (instruction == 0xe59fc004) { /* ldr ip, [pc, 4], and the distance three words on */
		cursor_u64(code);
		stub->slot = (uint32_t)(slot + 4 + cursor_u32(code));
		return true;
	}
	if ((instruction & 0xfffff000) != 0xe28fc000) /* add ip, pc, N */
		return false;
	do {
		slot += arm_immediate(instruction);
		instruction = cursor_u32(code);
	} while ((instruction & 0xfffff000) == 0xe28cc000); /* add ip, ip, N */
	stub->slot = (uint32_t)(slot + (instruction & 0xfff));
	return (instruction & 0xfffff000) == 0xe5bcf000; /* ldr pc, [ip, N]! */
}

static bool decode_riscv(const struct elf_file *file UNUSED, struct cursor *code, struct stub *stub)
{
	uint32_t auipc = cursor_u32(code), load = cursor_u32(code);

	stub->slot =
		stub->address + (int32_t)(auipc & 0xfffff000) + encoding_signed(load >> 20, 12);
	/* auipc t3, high; ld or lw t3, low(t3) */
	return (auipc & 0xfff) == 0xe17 && (load & 0xfefff) == 0xe2e03;
}

static bool decode_s390(const struct elf_file *file UNUSED, struct cursor *code, struct stub *stub)
{
	if (!skip_bytes(code, "\xc0\x10")) /* larl %r1, slot */
		return false;
	stub->slot = stub->address + 2 * (int64_t)(int32_t)cursor_u32(code);
	return true;
}

static const struct stub_format {
	uint16_t machine;
	uint8_t alignment, max_bytes;
	uint32_t ifunc_relocation;
	stub_decoder *decode;
} formats[] = {
	{ EM_X86_64, 8, 16, R_X86_64_IRELATIVE, decode_x86 },
	{ EM_386, 8, 16, R_386_IRELATIVE, decode_x86 },
	{ EM_AARCH64, 4, 24, R_AARCH64_IRELATIVE, decode_arm64 },
	{ EM_ARM, 4, 20, R_ARM_IRELATIVE, decode_arm },
	{ EM_RISCV, 16, 16, R_RISCV_IRELATIVE, decode_riscv },
	{ EM_S390, 32, 32, R_390_IRELATIVE, decode_s390 },
};

static struct sonde_error *find_stubs(struct plt *plt, const struct stub_format *format,
				      const struct elf_section *section)
{
	struct cursor content;

	TRY(elf_file_read_section(plt->file, section, &content));
	for (size_t offset = 0; offset < cursor_left(&content);) {
		struct cursor code = cursor_at(&content, offset);
		const uint8_t *start = code.next;
		struct stub stub = { .address = section->address + offset,
				     .size_bytes = MIN(format->max_bytes, cursor_left(&code)) };

		if (!format->decode(plt->file, &code, &stub) || code.failed) {
			offset += format->alignment;
			continue;
		}
		if (plt->stubs.count) {
			struct stub *previous = vec_last(&plt->stubs);

			previous->size_bytes =
				MIN(previous->size_bytes, stub.address - previous->address);
		}
		TRY(index_map_set(stub.by_relocation ? &plt->by_relocation : &plt->by_slot,
				  stub.slot, plt->stubs.count));
		TRY(vec_push(&plt->stubs, stub));
		offset += ALIGN_UP((size_t)(code.next - start), format->alignment);
	}
	return NULL;
}

/* An ifunc's slot is filled by calling its resolver, whose address is all that the file gives. */
static uint64_t resolver_of(const struct elf_file *file, const struct elf_section *section,
			    const struct elf_relocation *relocation)
{
	struct cursor slot = elf_file_at_address(file, relocation->slot);
	uint64_t resolver =
		section->type == SHT_RELA ? relocation->addend : elf_file_word(file, &slot);

	return file->machine == EM_ARM ? resolver & ~UINT64_C(1) : resolver;
}

static struct sonde_error *name_stubs(struct plt *plt, const struct stub_format *format,
				      const struct elf_section *section,
				      const struct elf_symbols *imports)
{
	bool is_lazy_table = text_ends_with(section->name, ".plt");
	struct cursor entries;

	TRY(elf_file_read_section(plt->file, section, &entries));
	for (const uint8_t *start = entries.next; cursor_left(&entries);) {
		size_t offset = entries.next - start;
		struct elf_relocation relocation =
			elf_relocation_read(plt->file, section, &entries);

		if (!relocation.symbol && relocation.type != format->ifunc_relocation)
			continue;

		const uint32_t *indexes[] = {
			index_map_find(&plt->by_slot, relocation.slot),
			is_lazy_table ? index_map_find(&plt->by_relocation, offset) : NULL,
		};

		for (size_t i = 0; i < ARRAY_SIZE(indexes); i++) {
			if (!indexes[i])
				continue;

			struct stub *stub = &plt->stubs.items[*indexes[i]];

			if (relocation.symbol) {
				stub->target = elf_symbols_get(imports, relocation.symbol).name;
			} else {
				stub->resolver = resolver_of(plt->file, section, &relocation);
				TRY(index_map_set(&plt->ifunc_names, stub->resolver, 0));
				TRY(index_map_set(&plt->ifunc_names, stub->address, 0));
			}
		}
	}
	return NULL;
}

/* Of the names at a resolver's address, the ifunc's own is the one that callers use. */
static bool is_better_ifunc_name(const struct symbol *a, const struct symbol *b)
{
	if ((a->standing == STANDING_RESOLVER) != (b->standing == STANDING_RESOLVER))
		return a->standing == STANDING_RESOLVER;
	return symbol_is_better_alias(a, b);
}

static void name_ifunc_stubs(struct plt *plt, const struct symbol_table *table)
{
	const struct symbol *symbols = table->symbols.items;

	for (size_t i = 0; i < table->symbols.count && plt->ifunc_names.count; i++) {
		uint32_t *best = index_map_find(&plt->ifunc_names, symbols[i].start);

		if (best && (!*best || is_better_ifunc_name(&symbols[i], &symbols[*best - 1])))
			*best = i + 1;
	}
	vec_for_each (stub, &plt->stubs) {
		if (!stub->resolver)
			continue;

		/* Where a program exports an ifunc, the linker may move its name to the stub. */
		uint32_t best = *index_map_find(&plt->ifunc_names, stub->address)
					?: *index_map_find(&plt->ifunc_names, stub->resolver);

		if (best)
			stub->target = symbols[best - 1].name;
	}
}

static struct sonde_error *add_stub(const struct stub *stub, struct symbol_table *table)
{
	const char *name = arena_printf(&table->arena, "%.*s@plt",
					(int)symbol_name_length(stub->target), stub->target);

	if (!name)
		return error_no_memory();
	return vec_push(&table->symbols, (struct symbol){ .start = stub->address,
							  .name = name,
							  .size_bytes = stub->size_bytes,
							  .flags = SYMBOL_PLT });
}

static void plt_free(struct plt *plt)
{
	vec_free(&plt->stubs);
	index_map_free(&plt->by_slot);
	index_map_free(&plt->by_relocation);
	index_map_free(&plt->ifunc_names);
}

static struct sonde_error *add_stubs(struct elf_file *file, const struct stub_format *format,
				     struct symbol_table *table)
{
	CLEANUP(plt_free) struct plt plt = { .file = file };
	struct elf_symbols imports;

	TRY(elf_symbols_open(file, SHT_DYNSYM, &imports));
	vec_for_each (section, &file->sections)
		if (section->type == SHT_PROGBITS && section->flags & SHF_EXECINSTR &&
		    (text_starts_with(section->name, ".plt") || !strcmp(section->name, ".iplt")))
			TRY(find_stubs(&plt, format, section));
	vec_for_each (section, &file->sections)
		if ((section->type == SHT_RELA || section->type == SHT_REL) &&
		    section->flags & SHF_ALLOC && plt.stubs.count)
			TRY(name_stubs(&plt, format, section, &imports));
	name_ifunc_stubs(&plt, table);
	vec_for_each (stub, &plt.stubs)
		if (stub->target && stub->target[0])
			TRY(add_stub(stub, table));
	return NULL;
}

struct sonde_error *plt_add_symbols(struct elf_file *file, struct symbol_table *table)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (formats[i].machine == file->machine)
			return add_stubs(file, &formats[i], table);
	return NULL;
}
