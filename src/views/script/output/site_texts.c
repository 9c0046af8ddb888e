#include "views/script/output/site_texts.h"

#include "base/file.h"
#include "base/parallel.h"
#include "format/put.h"

enum {
	ADDRESS_COLUMNS = 16
};

/* Readers drop a frame whose library has a space in its name. */
static const char *escape_space(char character)
{
	return character == ' ' ? "\\x20" : NULL;
}

static void put_offset(struct buffer *text, uint64_t offset)
{
	put_string(text, "+0x");
	put_hex(text, offset, 0);
}

/* Where in its file an address of user space is. Other code has no file to be in. */
static void put_file_offset(struct buffer *text, const struct task *task, const struct site *site)
{
	const struct mapping *mapping =
		space_find(task->user_space, site->recorded_address - site->is_return);

	if (mapping && !site->in_kernel && site->binary &&
	    binary_get_kind(site->binary) == BINARY_ELF)
		put_offset(text, site->recorded_address - mapping->start + mapping->file_offset);
}

static void put_frame(struct buffer *text, const bool *fields, const struct task *task,
		      const struct named_site *site, const struct named_frame *frame,
		      bool is_inlined)
{
	if (fields[SCRIPT_IP])
		put_hex(text, site->site.recorded_address, ADDRESS_COLUMNS);
	if (fields[SCRIPT_SYM]) {
		put_string(text, " ");
		put_name(text, frame->function);
		if (fields[SCRIPT_SYMOFF] && site->path)
			put_offset(text, named_site_offset(site));
	}
	if (fields[SCRIPT_DSO] || fields[SCRIPT_DSOFF]) {
		put_string(text, " (");
		put_name_replacing(text, is_inlined ? "inlined" : site->path ?: "[unknown]", escape_space);
		if (fields[SCRIPT_DSOFF] && !is_inlined)
			put_file_offset(text, task, &site->site);
		put_string(text, ")");
	}
}

static void put_source_line(struct buffer *text, const struct named_frame *frame, bool full_path)
{
	const char *file = frame->file ?: "??";

	put_string(text, "  ");
	put_name(text, full_path ? file : path_last_part(file));
	put_string(text, ":");
	put_decimal(text, frame->line, 0, ' ');
	put_string(text, "\n");
}

static void render(struct buffer *text, const struct script_options *options,
		   const struct site_request *request, const struct named_site *site)
{
	const bool *fields = options->fields[request->layout];
	const struct named_frame *frames = site->names.frames;

	if (request->form == SITE_IN_LINE) {
		put_string(text, " ");
		put_frame(text, fields, request->task, site, frames, false);
		return;
	}
	if (request->form == SITE_SOURCE_LINE) {
		put_source_line(text, frames, options->full_paths);
		return;
	}
	for (uint32_t i = 0; i < site->names.frame_count; i++) {
		put_string(text, "\t");
		put_frame(text, fields, request->task, site, &frames[i],
			  i + 1 < site->names.frame_count);
		put_string(text, "\n");
		if (fields[SCRIPT_SRCLINE])
			put_source_line(text, &frames[i], options->full_paths);
	}
}

static struct sonde_error *find_entry(struct site_text_tables *tables,
				      const struct site_request *request,
				      const struct named_site *site, struct slice **entry)
{
	site_text_vec *table = &tables->of[request->layout][request->form];

	if (site->index >= table->count)
		TRY(vec_resize(table, site->index + 1));
	*entry = &table->items[site->index];
	return NULL;
}

struct sonde_error *site_texts_fetch(struct site_texts *texts, const struct site_request *request,
				     const struct named_site *site, struct slice *text)
{
	struct buffer *scratch = &texts->scratch;
	struct slice *rendered, *fetched;

	TRY(find_entry(&texts->fetched[request->worker], request, site, &fetched));

	LOCK_SCOPE(&texts->lock);

	TRY(find_entry(&texts->rendered, request, site, &rendered));
	if (!rendered->bytes) {
		buffer_clear(scratch);
		render(scratch, texts->options, request, site);
		TRY(buffer_check(scratch));
		rendered->length = scratch->bytes.count;
		rendered->bytes = arena_copy(&texts->arena, scratch->bytes.items, rendered->length);
	}
	*text = *fetched = *rendered;
	return text->bytes ? NULL : error_no_memory();
}

static void free_tables(struct site_text_tables *tables)
{
	for (enum script_layout layout = 0; layout < LAYOUT_COUNT; layout++)
		for (enum site_form form = 0; form < SITE_FORM_COUNT; form++)
			vec_free(&tables->of[layout][form]);
}

void site_texts_free(struct site_texts *texts)
{
	free_tables(&texts->rendered);
	for (size_t i = 0; i < ARRAY_SIZE(texts->fetched); i++)
		free_tables(&texts->fetched[i]);
	arena_free(&texts->arena);
	buffer_free(&texts->scratch);
}
