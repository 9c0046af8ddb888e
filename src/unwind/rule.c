#include "unwind/rule.h"

#include "base/text.h"
#include "binary/binary.h"

enum {
	/* How long the code at an entry point is taken to be, where no symbol tells. */
	ENTRY_CODE_BYTES = 128
};

/* One binary's tables, each opened when those before it first fail to cover an address. */
struct frame_tables {
	struct frame_index indexes[FRAME_TABLE_COUNT];
	bool is_open[FRAME_TABLE_COUNT];
	bool is_go;
};

/* The address that a rule is being made for. */
struct site {
	struct rule_cache *cache;
	const struct arch *arch;
	struct rule_key key;
	struct elf_file *file;
	struct frame_tables *tables;
	/* In the file's own addresses. @instruction lies in the call if @pc is a return address. */
	uint64_t pc, instruction;
};

/* A rule before it is packed. */
struct draft {
	struct rule *rule;
	struct row row;
};

static const struct rule generated_code_rule = { RULE_FRAME_POINTER, .is_return_site = true };
static const struct rule missing_file_rule = { RULE_UNKNOWN, .is_return_site = true };

void rule_cache_free(struct rule_cache *cache)
{
	vec_for_each (tables, &cache->tables)
		for (size_t i = 0; *tables && i < FRAME_TABLE_COUNT; i++)
			frame_index_close(&(*tables)->indexes[i]);
	vec_free(&cache->tables);
	rule_map_free(&cache->rules);
	arena_free(&cache->arena);
}

static struct sonde_error *attach_tables(struct site *site)
{
	struct rule_cache *cache = site->cache;
	size_t index = binary_index(site->key.binary);

	if (index >= cache->tables.count)
		TRY(vec_resize(&cache->tables, index + 1));
	site->tables = cache->tables.items[index];
	if (site->tables)
		return NULL;
	site->tables = cache->tables.items[index] =
		arena_alloc(&cache->arena, sizeof(*site->tables));
	if (!site->tables)
		return error_no_memory();
	site->tables->is_go = elf_file_section(site->file, ".go.buildinfo");
	return NULL;
}

static bool find_entry(const struct site *site, enum frame_table table, struct frame_entry *entry)
{
	struct frame_index *index = &site->tables->indexes[table];

	if (!site->tables->is_open[table]) {
		struct elf_file *file = site->file;

		if (table == FRAME_TABLE_DEBUG && !elf_file_section(file, ".debug_frame"))
			file = binary_debug_file(site->key.binary);
		notes_demote(site->cache->notes, frame_index_open(index, file, table));
		site->tables->is_open[table] = true;
	}
	return frame_index_find(index, site->instruction, entry);
}

static bool starts_at(const struct site *site, uint64_t address, const struct arch_sigreturn *known)
{
	struct cursor code = elf_file_at_address(site->file, address);
	const void *bytes = cursor_bytes(&code, known->code_bytes);

	return bytes && memcmp(bytes, known->code, known->code_bytes) == 0;
}

/* Many C libraries and vdsos have no table for this code, or one that loses the interrupted PC. */
static bool draft_sigreturn(const struct site *site, struct draft *draft)
{
	const struct arch_unwind *unwind = site->arch->unwind;

	for (size_t i = 0; i < unwind->sigreturn_count; i++) {
		const struct arch_sigreturn *known = &unwind->sigreturns[i];

		/* A sample taken in the system call has the address after it. */
		if (!starts_at(site, site->pc, known) &&
		    !(site->key.is_exact && starts_at(site, site->pc - known->code_bytes, known)))
			continue;
		draft->row = (struct row){
			.cfa = location_is_register(unwind->sp, known->context_offset),
			.return_register = unwind->pc,
			.is_signal_frame = true,
		};
		for (size_t number = 0; number < unwind->register_count; number++)
			draft->row.registers[number] =
				location_at_cfa(known->slots[number] * site->arch->word_bytes);
		return true;
	}
	return false;
}

/*
 * A return address lies in its own frame. The table of glibc's lazy-binding code on arm64 puts it
 * above, having forgotten what the PLT pushed, and the next step would then read the wrong slots.
 */
static void enclose_return_address(const struct arch *arch, struct row *row)
{
	const struct location *slot = &row->registers[row->return_register];

	if (row->is_signal_frame || slot->kind != LOCATION_AT_CFA || slot->offset < 0 ||
	    row->cfa.kind != LOCATION_IS_REGISTER || row->cfa.source != arch->unwind->sp)
		return;

	uint32_t missing_bytes = (uint32_t)slot->offset + arch->word_bytes;

	row->cfa.offset += missing_bytes;
	for (size_t number = 0; number < ARCH_MAX_REGISTERS; number++)
		if (row->registers[number].kind == LOCATION_AT_CFA)
			row->registers[number].offset -= missing_bytes;
}

static bool draft_from_dwarf(const struct site *site, enum frame_table table, struct draft *draft)
{
	struct frame_entry entry;
	struct row *row = &draft->row;

	if (!find_entry(site, table, &entry))
		return false;
	if (!row_from_dwarf(site->file, &entry, site->instruction, row)) {
		notes_warn(site->cache->notes,
			   "%s has damaged call-frame information, so some stacks end in it",
			   binary_path(site->key.binary));
		draft->rule->kind = RULE_UNKNOWN;
	} else if (row->registers[row->return_register].kind == LOCATION_UNDEFINED) {
		draft->rule->kind = RULE_ROOT;
	} else {
		enclose_return_address(site->arch, row);
	}
	return true;
}

/*
 * Go's tables do not follow it from one stack to another, as its frame pointers do. They are for
 * the innermost frame only, which may have no record.
 */
static bool draft_from_debug_frame(const struct site *site, struct draft *draft)
{
	if (!draft_from_dwarf(site, FRAME_TABLE_DEBUG, draft))
		return false;
	if (site->tables->is_go && !site->key.is_exact && draft->rule->kind == RULE_LOCATIONS &&
	    site->arch->unwind->link == ARCH_NO_REGISTER && site->arch->word_bytes == 8)
		draft->rule->kind = RULE_FRAME_POINTER;
	return true;
}

static const struct symbol *find_symbol(const struct site *site)
{
	const struct symbol *symbol = binary_find_symbol(site->key.binary, site->instruction, 0);

	return symbol && !(symbol->flags & SYMBOL_UNNAMED) ? symbol : NULL;
}

/* Outermost functions that, on some architectures, no table marks as such. */
static bool draft_root(const struct site *site, struct draft *draft)
{
	static const char *const names[] = { "_start", "_dl_start_user", "runtime.goexit",
					     "runtime.mstart", "runtime.rt0_go" };
	const struct symbol *symbol = find_symbol(site);
	uint64_t entry = site->file->entry & ~(uint64_t)site->arch->unwind->mode_mask;
	bool is_root = symbol ? symbol->start == entry && !site->key.is_exact
			      : entry && site->instruction - entry < ENTRY_CODE_BYTES;

	for (size_t i = 0; symbol && i < ARRAY_SIZE(names); i++)
		is_root |=
			text_starts_with(symbol->name, names[i]) &&
			(!symbol->name[strlen(names[i])] || symbol->name[strlen(names[i])] == '.');
	/* The only call that clone() makes is to the first function of a new thread. */
	if (symbol && !site->key.is_exact)
		is_root |= !strcmp(symbol->name, "clone") || !strcmp(symbol->name, "__clone");
	if (is_root)
		draft->rule->kind = RULE_ROOT;
	return is_root;
}

static bool draft_stub(const struct site *site, struct draft *draft)
{
	vec_for_each (section, &site->file->sections) {
		if (site->instruction - section->address < section->size_bytes &&
		    (text_starts_with(section->name, ".plt") || !strcmp(section->name, ".iplt"))) {
			draft->rule->kind = RULE_STUB;
			return true;
		}
	}
	return false;
}

static bool read_code(void *file, uint64_t address, uint8_t bytes[4])
{
	struct cursor code = elf_file_at_address(file, address);

	for (size_t i = 0; i < 4; i++)
		bytes[i] = cursor_u8(&code);
	return !code.failed;
}

static enum arch_mode_hint mode_hint(const struct site *site)
{
	if (!site->arch->unwind->mode_mask || !site->key.is_exact)
		return site->key.mode ? ARCH_MODE_ALTERNATE : ARCH_MODE_NATIVE;

	const struct symbol *symbol = find_symbol(site);

	if (!symbol)
		return ARCH_MODE_UNKNOWN;
	return symbol->flags & SYMBOL_THUMB ? ARCH_MODE_ALTERNATE : ARCH_MODE_NATIVE;
}

static struct arch_code code_at(const struct site *site)
{
	return (struct arch_code){
		.read = read_code,
		.context = site->file,
		.address = site->pc,
		.mode = mode_hint(site),
		.after_call = !site->key.is_exact,
		.word_bytes = site->arch->word_bytes,
	};
}

static struct arch_stack_effect look_ahead(const struct site *site, bool stop_at_call)
{
	struct arch_code code = code_at(site);
	struct frame_entry entry;
	const struct symbol *symbol;

	if (site->key.ignores_tables && find_entry(site, FRAME_TABLE_EH, &entry)) {
		code.function_start = entry.start;
		code.function_end = entry.end;
	} else if ((symbol = find_symbol(site)) && symbol->size_bytes &&
		   !strstr(symbol->name, ".cold")) {
		/* A function's cold part is entered with the frame already built. */
		code.function_start = symbol->start;
		code.function_end = symbol->start + symbol->size_bytes;
	}
	return site->arch->unwind->look_ahead(&code, stop_at_call);
}

static bool draft_from_effect(const struct site *site, const struct arch_stack_effect *stack_effect,
			      struct draft *draft)
{
	const struct arch_unwind *unwind = site->arch->unwind;

	if (stack_effect->event != ARCH_EVENT_RETURN)
		return false;
	draft->row = (struct row){
		.cfa = location_is_register(stack_effect->base, stack_effect->sp_offset),
		.return_register = unwind->link == ARCH_NO_REGISTER ? unwind->pc : unwind->link,
	};
	if (stack_effect->is_return_held)
		draft->row.return_register = stack_effect->return_holder;
	if (stack_effect->is_base_loaded) {
		draft->row.cfa.kind = LOCATION_IS_LOADED;
		draft->row.cfa.load_offset = stack_effect->load_offset;
	}
	for (size_t number = 0; number < unwind->register_count; number++) {
		if (stack_effect->restored >> number & 1)
			draft->row.registers[number] =
				location_at_cfa((int32_t)((int64_t)stack_effect->offsets[number] -
							  stack_effect->sp_offset));
		else if (stack_effect->lost >> number & 1)
			draft->row.registers[number].kind = LOCATION_UNDEFINED;
	}
	if (stack_effect->is_fp_at_fp)
		draft->row.registers[unwind->fp] =
			(struct location){ LOCATION_IS_LOADED, unwind->fp,
					   .load_offset = stack_effect->fp_offset };
	draft->rule->needs_proof = true;
	return true;
}

/* The table holds at calls only. Elsewhere the code says what happens before the next of them. */
static bool draft_from_exidx(const struct site *site, struct draft *draft)
{
	struct frame_entry entry;
	struct location *cfa = &draft->row.cfa;

	if (!find_entry(site, FRAME_TABLE_EXIDX, &entry) ||
	    !row_from_exidx(site->file, &entry, &draft->row))
		return false;
	draft->rule->needs_proof = true;
	if (site->key.is_exact) {
		struct arch_stack_effect stack_effect = look_ahead(site, true);

		if (stack_effect.event == ARCH_EVENT_CALL && cfa->source == stack_effect.base)
			cfa->offset += stack_effect.sp_offset;
		draft_from_effect(site, &stack_effect, draft);
	}
	return true;
}

/* Where the first function of a thread or a fiber returns to, there is nothing to go back to. */
static bool only_halts(const struct site *site)
{
	const struct arch_unwind *unwind = site->arch->unwind;
	struct arch_code code = code_at(site);

	return !site->key.is_exact && unwind->only_halts && unwind->only_halts(&code);
}

static bool draft_from_code(const struct site *site, struct draft *draft)
{
	draft->rule->lacks_table = true;
	/* Only its frame pointers follow Go from one stack to another. On arm64 it saves them below
	 * the stack pointer, where the innermost frame's is not in the copy. */
	if (site->tables->is_go && !site->key.ignores_tables && site->arch->word_bytes == 8 &&
	    (!site->key.is_exact || site->arch->unwind->link != ARCH_NO_REGISTER))
		return false;

	struct arch_stack_effect stack_effect = look_ahead(site, false);
	bool has_frame = stack_effect.event == ARCH_EVENT_RETURN &&
			 (stack_effect.base != site->arch->unwind->sp ||
			  stack_effect.sp_offset > site->arch->word_bytes);

	/* With a frame, it is rather an ordinary function that calls the like of abort(). */
	if (!has_frame && only_halts(site)) {
		draft->rule->kind = RULE_ROOT;
		return true;
	}
	if (stack_effect.has_no_record) {
		draft->rule->kind = RULE_UNKNOWN;
		return true;
	}
	return draft_from_effect(site, &stack_effect, draft);
}

/* Whether a function starts at the address, and is marked as outermost or never returns. */
static bool starts_last_function(const struct site *site)
{
	const struct arch_unwind *unwind = site->arch->unwind;
	struct arch_code code = code_at(site);
	struct site start = *site;
	struct frame_entry entry;
	struct row row;

	start.instruction = site->pc;
	if (!find_entry(&start, FRAME_TABLE_EH, &entry) || entry.start != site->pc)
		return false;
	if (row_from_dwarf(site->file, &entry, site->pc, &row) &&
	    row.registers[row.return_register].kind == LOCATION_UNDEFINED)
		return true;
	code.function_start = entry.start;
	code.function_end = entry.end;
	return unwind->only_halts && unwind->only_halts(&code);
}

/*
 * makecontext() and its like start a function as if it had been called. The byte before such a
 * return address belongs to other code, so no table can be asked about that.
 */
static bool draft_planted(const struct site *site, struct draft *draft)
{
	struct rule *rule = draft->rule;

	if (site->key.is_exact || rule->is_return_site ||
	    !(starts_last_function(site) || only_halts(site)))
		return false;
	rule->kind = RULE_ROOT;
	rule->is_planted = rule->is_return_site = true;
	return true;
}

static void draft_frame_pointer(const struct site *site, struct draft *draft)
{
	const struct symbol *symbol = find_symbol(site);

	draft->rule->kind = RULE_FRAME_POINTER;
	if (symbol) {
		draft->rule->bytes_before = site->pc - symbol->start;
		draft->rule->bytes_after = symbol->size_bytes - draft->rule->bytes_before;
	}
}

/* Asks each source in turn, the most exact first. */
static void draft_rule(const struct site *site, struct draft *draft)
{
	if (site->key.ignores_tables) {
		if (!draft_from_code(site, draft))
			draft->rule->kind = RULE_UNKNOWN;
	} else if (!draft_sigreturn(site, draft) && !draft_planted(site, draft) &&
		   !draft_from_dwarf(site, FRAME_TABLE_EH, draft) && !draft_stub(site, draft) &&
		   !draft_root(site, draft) && !draft_from_debug_frame(site, draft) &&
		   !draft_from_exidx(site, draft) && !draft_from_code(site, draft)) {
		draft_frame_pointer(site, draft);
	}
}

static void describe_call(const struct site *site, struct rule *rule)
{
	struct cursor code = elf_file_at_address(site->file, site->pc - 8);
	const uint8_t *before = cursor_bytes(&code, 8);
	struct arch_call call = { 0 };
	bool is_call = !before || site->arch->unwind->decode_call(before, site->key.mode, &call);

	/* Go's runtime makes up return addresses, to start and to preempt goroutines. */
	rule->is_return_site = is_call || rule->is_go;
	rule->follows_direct_call = call.is_direct;
	rule->call_displacement = call.displacement;
}

static bool has_record(const struct arch *arch, const struct rule *rule)
{
	if (rule->fp.kind != LOCATION_AT_CFA || rule->return_address.kind != LOCATION_AT_CFA ||
	    (int64_t)rule->return_address.offset - rule->fp.offset != arch->word_bytes ||
	    rule->cfa.kind != LOCATION_IS_REGISTER || rule->is_signal_frame)
		return false;
	/* arm64's tables go on counting from the stack pointer after the frame pointer is set. */
	return arch->unwind->link != ARCH_NO_REGISTER ||
	       (rule->cfa.source == arch->unwind->fp &&
		(int64_t)rule->cfa.offset == -(int64_t)rule->fp.offset);
}

static void pack_row(const struct arch *arch, const struct row *row, struct rule *rule)
{
	const struct arch_unwind *unwind = arch->unwind;

	rule->is_signal_frame = row->is_signal_frame;
	rule->is_return_site |= row->is_signal_frame;
	rule->cfa = row->cfa;
	rule->return_address = row->registers[row->return_register];
	if (rule->return_address.kind == LOCATION_UNCHANGED)
		rule->return_address = location_is_register(row->return_register, 0);
	if (unwind->fp != ARCH_NO_REGISTER)
		rule->fp = row->registers[unwind->fp];
	rule->moves_sp = row->registers[unwind->sp].kind > LOCATION_UNDEFINED;
	rule->has_record = has_record(arch, rule);
	for (uint8_t number = 0; number < unwind->register_count; number++)
		if (row->registers[number].kind != LOCATION_UNCHANGED)
			rule->saved[rule->saved_count++] =
				(struct saved_register){ row->registers[number], number };
}

static struct sonde_error *make_rule(struct site *site, const struct rule **made)
{
	union {
		struct rule rule;
		char room[sizeof(struct rule) + ARCH_MAX_REGISTERS * sizeof(struct saved_register)];
	} storage;
	struct rule *rule = &storage.rule;
	struct draft draft = { .rule = rule };

	TRY(attach_tables(site));
	*rule = (struct rule){ RULE_LOCATIONS, .is_go = site->tables->is_go };
	if (!site->key.is_exact)
		describe_call(site, rule);
	draft_rule(site, &draft);
	if (rule->kind == RULE_LOCATIONS)
		pack_row(site->arch, &draft.row, rule);
	*made = arena_copy(&site->cache->arena, rule,
			   sizeof(*rule) + rule->saved_count * sizeof(*rule->saved));
	return *made ? NULL : error_no_memory();
}

struct sonde_error *rule_cache_add(struct rule_cache *cache, const struct arch *arch,
				   const struct unwind_mapping *mapping, struct rule_key key,
				   const struct rule **rule)
{
	struct site site = { .cache = cache, .arch = arch, .key = key };

	if (key.binary && binary_get_kind(key.binary) != BINARY_JIT)
		site.file = binary_code_file(key.binary);
	/* Generated code is not cached: its addresses are many, and all alike. */
	if (!site.file) {
		bool is_vdso = key.binary && binary_get_kind(key.binary) == BINARY_VDSO;
		bool keeps_records =
			is_vdso ? !arch->unwind->needs_vdso_table : mapping->is_anonymous;

		*rule = keeps_records ? &generated_code_rule : &missing_file_rule;
		return NULL;
	}

	if (arch_from_elf(site.file->machine, site.file->is_64_bit, false) == arch &&
	    elf_file_address_of_offset(site.file, key.offset - !key.is_exact, &site.instruction)) {
		site.pc = site.instruction + !key.is_exact;
		TRY(make_rule(&site, rule));
	} else {
		*rule = &missing_file_rule;
	}
	return rule_map_set(&cache->rules, key, *rule);
}
