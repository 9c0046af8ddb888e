#include "format/html.h"

#include <libdeflate.h>

enum {
	FORMAT_VERSION = 1,
	COMPRESSION_LEVEL = 1,
	/* Browsers have no longer strings than 512 MiB, and base64 adds a third. */
	BLOCK_LIMIT_BYTES = 256 << 20,
	MAX_VARINT_BYTES = 10,
};

/* Made by cmake/bundle_web.cmake. */
extern const char web_page_head[], web_page_tail[];

static void write_base64(FILE *stream, const uint8_t *bytes, size_t size_bytes)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	uint32_t bits = 0;
	unsigned int held = 0;

	for (size_t i = 0; i < size_bytes; i++) {
		bits = bits << 8 | bytes[i];
		for (held += 8; held >= 6; held -= 6)
			putc_unlocked(digits[bits >> (held - 6) & 63], stream);
	}
	/* atob() needs no padding. */
	if (held)
		putc_unlocked(digits[bits << (6 - held) & 63], stream);
}

static struct sonde_error *check_size(size_t size_bytes)
{
	if (size_bytes <= BLOCK_LIMIT_BYTES)
		return NULL;
	return error_new(SONDE_ERROR_LIMIT, "this is more data than a browser can load\n"
					    "choose a part of it, by time, thread or function");
}

/* Continues the opening tag that the caller has begun. */
static struct sonde_error *finish_block(struct html_page *page, const char *bytes,
					size_t size_bytes)
{
	TRY(check_size(size_bytes));

	size_t room_bytes = libdeflate_zlib_compress_bound(page->compressor, size_bytes);
	CLEANUP(freep) uint8_t *packed = malloc(room_bytes);
	if (!packed)
		return error_no_memory();
	fputs(" type=\"text/plain\">", page->stream);
	write_base64(
		page->stream, packed,
		libdeflate_zlib_compress(page->compressor, bytes, size_bytes, packed, room_bytes));
	fputs("</script>\n", page->stream);
	return NULL;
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
	page->compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
	if (!page->compressor)
		return error_no_memory();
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
	json_end_object(&document->json);
	TRY(html_document_check(document));
	fprintf(page->stream, "<script data-name=\"%s\"", name);
	return finish_block(page, document->text, document->size_bytes);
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
	libdeflate_free_compressor(page->compressor);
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

struct sonde_error *html_page_add_column(struct html_page *page, const struct html_column *column)
{
	TRY(buffer_check(&column->encoded));
	fprintf(page->stream, "<script data-name=\"%s\" data-count=\"%zu\"%s", column->name,
		column->count, column->as_differences ? " data-differences" : "");
	return finish_block(page, buffer_string(&column->encoded), column->encoded.bytes.count);
}
