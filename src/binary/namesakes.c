#include "binary/namesakes.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/internal.h"

void namesakes_free(struct namesakes *namesakes)
{
	map_for_each (entry, &namesakes->names)
		vec_free(&entry->value.files);
	name_files_map_free(&namesakes->names);
	private_function_map_free(&namesakes->functions);
	intern_table_free(&namesakes->strings);
	buffer_free(&namesakes->scratch);
}

static bool has_internal_linkage(const char *mangled)
{
	for (const char *mark = mangled; (mark = strchr(mark, 'L')); mark++)
		if ((mark[1] >= '1' && mark[1] <= '9') ||
		    (mark[-1] == 'G' && mark[-2] == '_' && text_starts_with(mark, "LOBAL__N")))
			return true;
	return false;
}

/* Other mangled names stand for one function, however many copies it has. */
static bool may_be_private(const char *name)
{
	if (!text_starts_with(name, "_Z"))
		return !text_starts_with(name, "_R");
	/* Rust's older names end in a hash. */
	return has_internal_linkage(name) && !strstr(name, "17h");
}

struct sonde_error *namesakes_add(struct namesakes *namesakes, const struct symbol *symbol,
				  const char *file)
{
	struct private_function function = { symbol->name, .has_namesake = true };

	TRY(intern_string(&namesakes->strings, file, &function.file));
	return private_function_map_set(&namesakes->functions, symbol->start, function);
}

/* The first function of some name in a symbol table. */
struct first_function {
	uint64_t start;
	const char *file;
};

DEFINE_MAP(first_function_map, const char *, struct first_function, hash_string, equal_string)

struct table_reader {
	struct namesakes *namesakes;
	struct first_function_map firsts;
	/* How many files have had each name, as those of different folders may. */
	struct slice_map file_counts;
	/* That of the local symbols which follow, or null. */
	const char *file;
};

static void table_reader_free(struct table_reader *reader)
{
	first_function_map_free(&reader->firsts);
	slice_map_free(&reader->file_counts);
}

static struct sonde_error *enter_file(struct table_reader *reader, const char *path)
{
	struct buffer *text = &reader->namesakes->scratch;
	const char *name = path_last_part(path);
	struct slice_map_entry *count;

	reader->file = NULL;
	if (!*name || strpbrk(name, "\r\n"))
		return NULL;
	TRY(slice_map_insert(&reader->file_counts, slice_of(name), &count, NULL));
	buffer_clear(text);
	buffer_append_string(text, name);
	if (++count->value > 1)
		buffer_printf(text, " #%u", count->value);
	TRY(buffer_check(text));
	return intern_string(&reader->namesakes->strings, buffer_string(text), &reader->file);
}

/* Local symbols come first in a table, so a global one needs only be looked up. */
static struct sonde_error *read_function(struct table_reader *reader, const char *name,
					 uint64_t start, const char *file)
{
	const struct first_function *first = first_function_map_find(&reader->firsts, name);

	if (!first)
		return file ? first_function_map_set(&reader->firsts, name,
						     (struct first_function){ start, file })
			    : NULL;
	if (first->start == start || first->file == file)
		return NULL;
	TRY(namesakes_add(reader->namesakes, &(struct symbol){ first->start, name }, first->file));
	return file ? namesakes_add(reader->namesakes, &(struct symbol){ start, name }, file)
		    : NULL;
}

static struct sonde_error *read_symbols(struct binary *binary)
{
	CLEANUP(table_reader_free) struct table_reader reader = { &binary->namesakes };
	struct elf_file *file = binary->symbol_file ?: binary->code;
	uint64_t mode_mask = file->machine == EM_ARM;
	struct elf_symbols symbols;

	/* Damage has had its warning when the names were read. */
	if (error_discard(elf_symbols_open(file, SHT_SYMTAB, &symbols)))
		return NULL;
	for (size_t i = 0; i < symbols.count; i++) {
		struct elf_symbol symbol = elf_symbols_get(&symbols, i);

		if (symbol.type == STT_FILE)
			TRY(enter_file(&reader, symbol.name));
		else if (symbol.type == STT_FUNC && symbol.section != SHN_UNDEF &&
			 may_be_private(symbol.name))
			TRY(read_function(&reader, symbol.name, symbol.value & ~mode_mask,
					  symbol.binding == STB_LOCAL ? reader.file : NULL));
	}
	return NULL;
}

static struct private_function *find_function(struct binary *binary, const struct symbol *symbol)
{
	struct namesakes *namesakes = &binary->namesakes;

	if (symbol->standing == STANDING_LOCAL && !namesakes->has_read_symbols && binary->code) {
		namesakes->has_read_symbols = true;
		notes_demote(binary_get_options(binary)->notes, read_symbols(binary));
	}

	struct private_function *function =
		private_function_map_find(&namesakes->functions, symbol->start);

	return function && equal_string(function->name, symbol->name) ? function : NULL;
}

/* Valid until the next call. */
static const char *demangled(struct namesakes *namesakes, const char *name)
{
	buffer_clear(&namesakes->scratch);
	demangle(name, DEMANGLE_NAME, &namesakes->scratch);
	return buffer_string(&namesakes->scratch);
}

static struct sonde_error *add_file(struct name_files *known, const char *file)
{
	vec_for_each (other, &known->files)
		if (*other == file)
			return NULL;
	return vec_push(&known->files, file);
}

/* Whether the symbol table's @file, which may have a number, is the one at @path. */
static bool is_same_file(const char *file, const char *path)
{
	const char *name = path_last_part(path);

	return text_starts_with(file, name) && (!file[strlen(name)] || file[strlen(name)] == ' ');
}

static struct sonde_error *note(struct binary *binary, const struct symbol *symbol,
				const struct source_frame *frame)
{
	struct namesakes *namesakes = &binary->namesakes;
	const struct private_function *listed = symbol ? find_function(binary, symbol) : NULL;
	struct name_files_map_entry *entry;
	const char *name, *file;

	TRY(intern_string(&namesakes->strings,
			  demangled(namesakes, symbol ? symbol->name : frame->function), &name));
	TRY(intern_string(&namesakes->strings, frame->private_file ?: "", &file));
	TRY(name_files_map_insert(&namesakes->names, name, &entry, NULL));
	TRY(add_file(&entry->value, file));
	if (!symbol || !*file)
		return NULL;
	entry->value.has_unlisted |=
		listed && listed->has_namesake && is_same_file(listed->file, file);
	return private_function_map_set(&namesakes->functions, symbol->start,
					(struct private_function){ symbol->name, file });
}

static bool may_have_namesakes(const struct binary *binary, const struct symbol *symbol)
{
	return !binary->key.in_kernel &&
	       !(symbol->flags & (SYMBOL_UNNAMED | SYMBOL_DATA | SYMBOL_JIT | SYMBOL_SHOWN)) &&
	       may_be_private(symbol->name);
}

void namesakes_note(struct binary *binary, const struct symbol *symbol,
		    const struct source_frame *frame)
{
	if (!may_have_namesakes(binary, symbol ?: &(struct symbol){ .name = frame->function }))
		return;

	LOCK_SCOPE(&binary->lock);

	notes_demote(binary_get_options(binary)->notes, note(binary, symbol, frame));
}

static bool ends_another(const struct name_files *known, const char *path, const char *end)
{
	vec_for_each (other, &known->files)
		if (*other != path && text_ends_with(*other, end))
			return true;
	return false;
}

static const char *shorten(struct namesakes *namesakes, const char *name, const char *file)
{
	const struct name_files *known =
		name_files_map_find(&namesakes->names, demangled(namesakes, name));

	if (!known || (known->files.count < 2 && !known->has_unlisted))
		return NULL;
	vec_for_each (each, &known->files) {
		const char *path = *each;

		if (!equal_string(path, file))
			continue;
		for (const char *slash = strrchr(path, '/'); slash;
		     slash = memrchr(path, '/', slash - path))
			if (!ends_another(known, path, slash))
				return slash + 1;
		return path;
	}
	return NULL;
}

bool namesakes_need_table(const struct binary *binary, const struct symbol *symbol)
{
	return symbol->standing == STANDING_LOCAL && may_have_namesakes(binary, symbol);
}

const char *namesakes_find_file(struct binary *binary, const struct symbol *symbol)
{
	if (!may_have_namesakes(binary, symbol))
		return NULL;

	LOCK_SCOPE(&binary->lock);
	const struct private_function *function = find_function(binary, symbol);

	if (!function)
		return NULL;
	return function->has_namesake ? function->file
				      : shorten(&binary->namesakes, symbol->name, function->file);
}

const char *namesakes_find_inlined_file(struct binary *binary, const struct source_frame *frame)
{
	if (!frame->function || !frame->private_file)
		return NULL;

	LOCK_SCOPE(&binary->lock);

	return shorten(&binary->namesakes, frame->function, frame->private_file);
}
