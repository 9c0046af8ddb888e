#include "format/html.h"

#include <libdeflate.h>

#include "base/parallel.h"

enum {
	FORMAT_VERSION = 1,
	COMPRESSION_LEVEL = 1,
	/* Browsers have no longer strings than 512 MiB, and base64 adds a third. */
	BLOCK_LIMIT_BYTES = 256 << 20,
	MAX_VARINT_BYTES = 10,
};

/* Made by cmake/bundle_web.cmake. */
extern const char web_page_head[], web_page_tail[];

DEFINE_CLEANUP(struct libdeflate_compressor, libdeflate_free_compressor)

static struct sonde_error *append_base64(struct buffer *text, const uint8_t *bytes,
					 size_t size_bytes)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	uint32_t bits = 0;
	unsigned int held = 0;

	TRY(vec_reserve(&text->bytes, size_bytes + size_bytes / 3 + 1));

	char *next = text->bytes.items + text->bytes.count;

	for (size_t i = 0; i < size_bytes; i++) {
		bits = bits << 8 | bytes[i];
		for (held += 8; held >= 6; held -= 6)
			*next++ = digits[bits >> (held - 6) & 63];
	}
	/* atob() needs no padding. */
	if (held)
		*next++ = digits[bits << (6 - held) & 63];
	text->bytes.count = next - text->bytes.items;
	return NULL;
}

static struct sonde_error *check_size(size_t size_bytes)
{
	if (size_bytes <= BLOCK_LIMIT_BYTES)
		return NULL;
	return error_new(SONDE_ERROR_LIMIT, "this is more data than a browser can load\n"
					    "choose a part of it, by time, thread or function");
}

/* Continues the opening tag that is in @block. */
static struct sonde_error *finish_block(struct buffer *block, const char *bytes, size_t size_bytes)
{
	TRY(check_size(size_bytes));

	CLEANUP(libdeflate_free_compressorp)
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);

	if (!compressor)
		return error_no_memory();

	size_t room_bytes = libdeflate_zlib_compress_bound(compressor, size_bytes);
	CLEANUP(freep) uint8_t *packed = malloc(room_bytes);

	if (!packed)
		return error_no_memory();
	buffer_append_string(block, " type=\"text/plain\">");
	TRY(append_base64(
		block, packed,
		libdeflate_zlib_compress(compressor, bytes, size_bytes, packed, room_bytes)));
	buffer_append_string(block, "</script>\n");
	return buffer_check(block);
}

static void write_block(struct html_page *page, const struct buffer *block)
{
	fwrite(block->bytes.items, 1, block->bytes.count, page->stream);
}

struct sonde_error *html_document_begin(struct html_document *document)
{
	document->json = (struct json){ open_memstream(&document->text, &document->size_bytes),
					.compact = true };
	if (!document->json.stream)
		return error_no_memory();
	json_begin_object(&document->json, NULL);
	return NULL;
}

struct sonde_error *html_document_check(const struct html_document *document)
{
	if (fflush(document->json.stream) || ferror(document->json.stream))
		return error_no_memory();
	return check_size(document->size_bytes);
}

void html_document_free(struct html_document *document)
{
	fclosep(&document->json.stream);
	free(document->text);
	*document = (struct html_document){ 0 };
}

struct sonde_error *html_page_begin(struct html_page *page, FILE *stream, const char *kind,
				    const char *title)
{
	page->stream = stream;
	TRY(html_document_begin(&page->document));
	fputs(web_page_head, stream);
	json_u64(&page->document.json, "version", FORMAT_VERSION);
	json_string(&page->document.json, "kind", kind);
	json_string(&page->document.json, "title", title);
	return NULL;
}

void html_page_describe(struct html_page *page, const struct meta *meta, const char *command,
			uint64_t start_ns)
{
	struct json *json = &page->document.json;

	json_begin_object(json, "origin");
	json_string(json, "Command", command);
	json_string(json, "Host", meta->hostname);
	json_string(json, "Kernel", meta->os_release);
	json_string(json, "Architecture", meta->arch);
	json_string(json, "CPU", meta->cpu_description);
	json_string(json, "Recorder", meta->recorder_version);
	json_end_object(json);
	if (meta->clock.wall_ns && start_ns)
		json_u64(json, "wall_us",
			 (meta->clock.wall_ns + start_ns - meta->clock.clock_ns) / NS_PER_US);
}

struct sonde_error *html_page_add_document(struct html_page *page, const char *name,
					   struct html_document *document)
{
	CLEANUP(buffer_free) struct buffer block = { 0 };

	json_end_object(&document->json);
	TRY(html_document_check(document));
	buffer_printf(&block, "<script data-name=\"%s\"", name);
	TRY(finish_block(&block, document->text, document->size_bytes));
	write_block(page, &block);
	return NULL;
}

/* The page's own document comes last, so a file that has it is whole. */
struct sonde_error *html_page_end(struct html_page *page)
{
	TRY(html_page_add_document(page, "document", &page->document));
	fputs(web_page_tail, page->stream);
	return NULL;
}

void html_page_free(struct html_page *page)
{
	html_document_free(&page->document);
	*page = (struct html_page){ 0 };
}

void html_column_add(struct html_column *column, uint64_t value)
{
	typeof(column->encoded.bytes) *bytes = &column->encoded.bytes;
	uint64_t last = column->last, rest = value;

	if (error_discard(vec_reserve(bytes, MAX_VARINT_BYTES))) {
		column->encoded.failed = true;
		return;
	}
	if (column->as_differences)
		rest = value >= last ? 2 * (value - last) : 2 * (last - value) - 1;
	for (; rest > 0x7f; rest >>= 7)
		bytes->items[bytes->count++] = (char)(rest | 0x80);
	bytes->items[bytes->count++] = (char)rest;
	column->last = value;
	column->count++;
}

void html_column_free(struct html_column *column)
{
	buffer_free(&column->encoded);
}

/* Replaces the values of a column by its block. */
static struct sonde_error *pack_column(void *context, size_t index, unsigned int worker UNUSED)
{
	struct html_column *column = ((struct html_column **)context)[index];
	CLEANUP(buffer_free) struct buffer values = TAKE(column->encoded);

	TRY(buffer_check(&values));
	buffer_printf(&column->encoded, "<script data-name=\"%s\" data-count=\"%zu\"%s",
		      column->name, column->count,
		      column->as_differences ? " data-differences" : "");
	return finish_block(&column->encoded, buffer_string(&values), values.bytes.count);
}

struct sonde_error *html_page_add_columns(struct html_page *page, struct html_column **columns,
					  size_t count, unsigned int jobs)
{
	TRY(parallel_for(count, jobs, pack_column, columns));
	for (size_t i = 0; i < count; i++) {
		write_block(page, &columns[i]->encoded);
		html_column_free(columns[i]);
	}
	return NULL;
}

struct sonde_error *html_page_add_column(struct html_page *page, struct html_column *column)
{
	return html_page_add_columns(page, &column, 1, 1);
}
