/* What a unit says of its functions by name: which it defines, and which it calls from where. */
#include <dwarf.h>

#include "base/text.h"
#include "binary/dwarf/source_unit.h"

enum {
	MAX_DEPTH = 256
};

/* Before DWARF 5, GCC's extension has the same under other names. */
static struct sonde_error *add_call(Dwarf_Die *call, struct callee_map *callees)
{
	bool is_standard = dwarf_tag(call) == DW_TAG_call_site;
	unsigned int place = is_standard ? DW_AT_call_return_pc : DW_AT_low_pc;
	unsigned int target = is_standard ? DW_AT_call_origin : DW_AT_abstract_origin;
	Dwarf_Attribute attribute;
	Dwarf_Addr return_address;
	Dwarf_Die callee;

	if (dwarf_formaddr(dwarf_attr(call, place, &attribute), &return_address) != 0 ||
	    !dwarf_formref_die(dwarf_attr(call, target, &attribute), &callee))
		return NULL;
	return callee_map_set(callees, return_address, source_function_name(&callee));
}

static struct sonde_error *find_calls(Dwarf_Die *parent, unsigned int depth,
				      struct callee_map *callees)
{
	Dwarf_Die die;

	for (int status = dwarf_child(parent, &die); status == 0;
	     status = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
			TRY(add_call(&die, callees));
		else if (depth < MAX_DEPTH)
			TRY(find_calls(&die, depth + 1, callees));
	}
	return NULL;
}

struct sonde_error *source_calls_find(Dwarf_Die *unit, struct callee_map *callees)
{
	return find_calls(unit, 0, callees);
}

static bool is_definition(Dwarf_Die *die)
{
	return dwarf_tag(die) == DW_TAG_subprogram &&
	       (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges));
}

struct sonde_error *source_definitions_find(Dwarf_Die *unit, struct intern_table *names)
{
	Dwarf_Die die;

	for (int status = dwarf_child(unit, &die); status == 0;
	     status = dwarf_siblingof(&die, &die)) {
		if (!is_definition(&die))
			continue;

		const char *name = source_function_name(&die);

		if (name && !text_starts_with(name, "_Z"))
			TRY(intern_string(names, name, &name));
	}
	return NULL;
}

bool source_inlined_find(Dwarf_Die *parent, unsigned int depth, const char *function)
{
	Dwarf_Die die;

	for (int status = dwarf_child(parent, &die); status == 0;
	     status = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine &&
		    equal_string(source_function_name(&die) ?: "", function))
			return true;
		if (depth < MAX_DEPTH && source_inlined_find(&die, depth + 1, function))
			return true;
	}
	return false;
}

static bool is_c_or_cxx(Dwarf_Die *unit)
{
	switch (dwarf_srclang(unit)) {
	case DW_LANG_C89:
	case DW_LANG_C:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case DW_LANG_C_plus_plus:
	case DW_LANG_C_plus_plus_03:
	case DW_LANG_C_plus_plus_11:
	case DW_LANG_C_plus_plus_14:
		return true;
	default:
		return false;
	}
}

struct sonde_error *source_definitions_locate(Dwarf_Die *unit, struct line_table *table,
					      struct intern_table *paths,
					      source_definition_vec *definitions)
{
	Dwarf_Die die;

	if (!is_c_or_cxx(unit))
		return NULL;
	for (int status = dwarf_child(unit, &die); status == 0;
	     status = dwarf_siblingof(&die, &die)) {
		Dwarf_Attribute file;
		Dwarf_Word file_number;
		int line;

		/* After LTO or dwz, the number may be from another unit's table. */
		if (!is_definition(&die) || dwarf_hasattr_integrate(&die, DW_AT_artificial) ||
		    dwarf_formudata(dwarf_attr_integrate(&die, DW_AT_decl_file, &file),
				    &file_number) != 0 ||
		    file.cu != die.cu || dwarf_decl_line(&die, &line) != 0 || line <= 0)
			continue;

		struct source_definition definition = { dwarf_diename(&die), .line = line };

		TRY(line_table_path(table, file_number, paths, &definition.file));
		if (definition.name && definition.file)
			TRY(vec_push(definitions, definition));
	}
	return NULL;
}
