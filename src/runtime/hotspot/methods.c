#include "runtime/hotspot/methods.h"

#include "base/index.h"

enum {
	MAX_CONSTANT_PART_BYTES = 1 << 20,
	HAS_LINE_TABLE = 1 << 0,
	/* In a line table, this byte is followed by two numbers. Any other holds both steps. */
	LONG_LINE_STEP = 0xff,
};

static void java_method_free(struct java_method *method)
{
	if (!method)
		return;
	buffer_free(&method->name);
	buffer_free(&method->file);
	vec_free(&method->constant_part);
	index_map_free(&method->numbers);
	free(method);
}
DEFINE_CLEANUP(struct java_method, java_method_free)

void java_methods_free(struct java_methods *methods)
{
	map_for_each (entry, &methods->known)
		java_method_free(entry->value);
	java_method_map_free(&methods->known);
	methods->loaded_bytes = 0;
}

/* The symbol in the slot of @pool whose index is stored at @index_address. 0 for none. */
static uint64_t find_symbol(struct jvm *jvm, uint64_t pool, uint64_t index_address)
{
	uint64_t index = snapshot_u16(&jvm->snapshot, index_address);

	return index ? snapshot_u64(&jvm->snapshot, pool + jvm->layout.fields[POOL_BYTES] +
							    index * sizeof(uint64_t))
		     : 0;
}

/* False unless it is text that a name could be. */
static bool read_symbol(struct jvm *jvm, uint64_t symbol, char text[MANAGED_MAX_TEXT_BYTES])
{
	const uint64_t *at = jvm->layout.fields;
	size_t length = symbol ? snapshot_u16(&jvm->snapshot, symbol + at[SYMBOL_LENGTH]) : 0;

	length = MIN(length, MANAGED_MAX_TEXT_BYTES - 1U);
	snapshot_read(&jvm->snapshot, symbol + at[SYMBOL_BODY], text, length);
	text[length] = '\0';
	return length && strlen(text) == length;
}

struct method_names {
	char class[MANAGED_MAX_TEXT_BYTES], method[MANAGED_MAX_TEXT_BYTES];
};

/* A class that is loaded after another was unloaded may get all its addresses, so text counts. */
static bool identify(struct jvm *jvm, uint64_t address, struct method_identity *identity,
		     struct method_names *names)
{
	struct snapshot *snapshot = jvm_snapshot(jvm);
	const uint64_t *at = jvm->layout.fields;
	uint64_t constant_part = snapshot_u64(snapshot, address + at[METHOD_CONSTANT_PART]);
	uint64_t pool = snapshot_u64(snapshot, constant_part + at[METHOD_POOL]);
	uint64_t holder = snapshot_u64(snapshot, pool + at[POOL_HOLDER]);
	uint64_t class_name = snapshot_u64(snapshot, holder + at[CLASS_NAME]);

	if (!read_symbol(jvm, class_name, names->class) ||
	    !read_symbol(jvm, find_symbol(jvm, pool, constant_part + at[METHOD_NAME_INDEX]),
			 names->method))
		return false;
	*identity = (struct method_identity){ constant_part, pool, class_name,
					      hash_combine(hash_string(names->class),
							   hash_string(names->method)) };
	return true;
}

/* Cuts off what differs from run to run: a hidden class's address, and a lambda's number. */
static void drop_serials(char *class)
{
	char *address = strstr(class, "+0x"), *lambda = strstr(class, "$$Lambda$");

	if (address)
		*address = '\0';
	if (lambda)
		lambda[strlen("$$Lambda")] = '\0';
}

/* The path that the package and the SourceFile attribute imply. Empty without that attribute. */
static void load_file_name(struct jvm *jvm, const char *class, struct java_method *method)
{
	const uint64_t *at = jvm->layout.fields;
	uint64_t pool = method->identity.pool;
	uint64_t index_address = jvm->layout.has[POOL_SOURCE_INDEX]
					 ? pool + at[POOL_SOURCE_INDEX]
					 : snapshot_u64(&jvm->snapshot, pool + at[POOL_HOLDER]) +
						   at[CLASS_SOURCE_INDEX];
	const char *slash = strrchr(class, '/');
	char file[MANAGED_MAX_TEXT_BYTES];

	if (!read_symbol(jvm, find_symbol(jvm, pool, index_address), file))
		return;
	if (slash && !strchr(file, '/'))
		buffer_append(&method->file, class, slash + 1 - class);
	buffer_append_string(&method->file, file);
}

static bool load_names(struct jvm *jvm, struct method_names *names, struct java_method *method)
{
	drop_serials(names->class);
	load_file_name(jvm, names->class, method);
	for (char *slash = names->class; (slash = strchr(slash, '/'));)
		*slash = '.';
	buffer_printf(&method->name, "%s.%s", names->class, names->method);
	return jvm_succeeds(jvm, buffer_check(&method->name) ?: buffer_check(&method->file));
}

/* The bytecode follows the ConstMethod, and the line table follows that. */
static bool load_code(struct jvm *jvm, struct java_method *method)
{
	struct snapshot *snapshot = jvm_snapshot(jvm);
	const uint64_t *at = jvm->layout.fields;
	uint64_t address = method->identity.constant_part;
	size_t size_bytes =
		snapshot_u32(snapshot, address + at[METHOD_CONSTANT_WORDS]) * sizeof(uint64_t);
	size_t code_bytes = snapshot_u16(snapshot, address + at[METHOD_CODE_SIZE]);
	bool has_lines = snapshot_u8(snapshot, address + at[METHOD_FLAGS]) & HAS_LINE_TABLE;

	if (size_bytes > MAX_CONSTANT_PART_BYTES ||
	    !jvm_succeeds(jvm, vec_resize(&method->constant_part, size_bytes)))
		return false;

	struct cursor rest = cursor_over(method->constant_part.items, size_bytes);

	cursor_bytes(&rest, at[METHOD_CONSTANT_BYTES]);
	method->code_address = address + at[METHOD_CONSTANT_BYTES];
	method->code = cursor_split(&rest, code_bytes);
	method->code.file_offset = 0;
	method->lines = has_lines ? rest : cursor_over(NULL, 0);
	if (rest.failed)
		return false;
	memory_read(&snapshot->memory, address, method->constant_part.items, size_bytes);
	return !snapshot->memory.errnum;
}

/* Returns what is to be believed of @address now: @old, which may be null, or its successor. */
static struct java_method *refresh(struct java_methods *methods, uint64_t address,
				   struct java_method *old)
{
	struct jvm *jvm = methods->jvm;
	struct method_identity identity;
	struct method_names names;

	if (!identify(jvm, address, &identity, &names))
		return NULL;
	if (old && memcmp(&identity, &old->identity, sizeof(identity)) == 0)
		return old;

	CLEANUP(java_method_freep) struct java_method *method = calloc(1, sizeof(*method));

	if (!method) {
		jvm_succeeds(jvm, error_no_memory());
		return NULL;
	}
	method->identity = identity;
	if (!load_names(jvm, &names, method) || !load_code(jvm, method) ||
	    !tenancy_begin(&method->tenancy, jvm, old) ||
	    !jvm_succeeds(jvm, java_method_map_set(&methods->known, address, method)))
		return NULL;
	java_method_free(old);
	methods->loaded_bytes +=
		sizeof(*method) + method->constant_part.count + 2 * method->name.bytes.capacity;
	return TAKE(method);
}

struct java_method *java_methods_find(struct java_methods *methods, uint64_t address)
{
	struct jvm *jvm = methods->jvm;

	if (!address || address % sizeof(uint64_t))
		return NULL;

	struct java_method **known = java_method_map_find(&methods->known, address);
	struct java_method *method = known ? *known : NULL;

	if (!method || tenancy_is_due(&method->tenancy, jvm)) {
		method = refresh(methods, address, method);
		if (method)
			tenancy_renew(&method->tenancy, jvm);
	}
	return method && tenancy_covers_sample(&method->tenancy, jvm) ? method : NULL;
}

static uint32_t decode_signed(const struct jvm *jvm, struct cursor *stream)
{
	uint32_t number = jvm_decode_number(jvm, stream);

	return number >> 1 ^ -(number & 1);
}

/* The table is in no order. */
static uint32_t find_line(const struct jvm *jvm, struct cursor table, uint32_t bci)
{
	uint32_t start = 0, line = 0, best_start = 0, best_line = 0;

	for (uint8_t step; (step = cursor_u8(&table));) {
		start += step == LONG_LINE_STEP ? decode_signed(jvm, &table) : step >> 3U;
		line += step == LONG_LINE_STEP ? decode_signed(jvm, &table) : step & 7U;
		if (start == bci)
			return line;
		if (start < bci && start >= best_start) {
			best_start = start;
			best_line = line;
		}
	}
	return best_line;
}

uint32_t java_method_frame(struct jvm *jvm, struct java_method *method, uint32_t bci,
			   bool is_estimated)
{
	uint64_t key = pair_key(is_estimated, bci);
	const uint32_t *known = index_map_find(&method->numbers, key);

	if (known)
		return *known;

	const char *file = buffer_string(&method->file);
	struct managed_frame frame = { buffer_string(&method->name), *file ? file : "[Java]", file,
				       bci == NO_BCI ? 0 : find_line(jvm, method->lines, bci),
				       .is_line_estimated = is_estimated };
	uint32_t number;

	return jvm_succeeds(jvm, frame_table_add(jvm->frames, &frame, &number)
					 ?: index_map_set(&method->numbers, key, number))
		       ? number
		       : jvm->unknown;
}

uint32_t java_method_inlined_marker(struct jvm *jvm, const struct java_method *method)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	uint32_t number;

	buffer_printf(&name, "[%s or what it inlines]", buffer_string(&method->name));
	return jvm_succeeds(jvm, buffer_check(&name)
					 ?: frame_table_add_marker(jvm->frames,
								   buffer_string(&name), &number))
		       ? number
		       : jvm->unknown;
}
