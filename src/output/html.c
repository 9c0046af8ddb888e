#include "output/html.h"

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

/* Continues the opening tag that the caller has begun. */
static struct sonde_error *finish_block(struct html_page *page, const char *bytes,
					size_t size_bytes)
{
	if (size_bytes > BLOCK_LIMIT_BYTES)
		return error_new(SONDE_ERROR_LIMIT, "this is more data than a browser can load\n"
						    "choose a part of it with --time or --tid");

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

struct sonde_error *html_page_begin(struct html_page *page, FILE *stream, const char *kind,
				    const char *title)
{
	page->stream = stream;
	page->compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
	page->json = (struct json){ open_memstream(&page->document, &page->document_bytes),
				    .compact = true };
	if (!page->compressor || !page->json.stream)
		return error_no_memory();
	fputs(web_page_head, stream);
	json_begin_object(&page->json, NULL);
	json_u64(&page->json, "version", FORMAT_VERSION);
	json_string(&page->json, "kind", kind);
	json_string(&page->json, "title", title);
	return NULL;
}

struct sonde_error *html_page_describe(struct html_page *page, const struct meta *meta,
				       uint64_t start_ns)
{
	CLEANUP(buffer_free) struct buffer command = { 0 };
	struct json *json = &page->json;

	vec_for_each (word, &meta->command_line)
		buffer_printf(&command, "%s%s", command.bytes.count ? " " : "", *word);
	json_begin_object(json, "origin");
	json_string(json, "Command", buffer_string(&command));
	json_string(json, "Host", meta->hostname);
	json_string(json, "Kernel", meta->os_release);
	json_string(json, "Architecture", meta->arch);
	json_string(json, "CPU", meta->cpu_description);
	json_string(json, "Recorder", meta->recorder_version);
	json_end_object(json);
	if (meta->clock.wall_ns && start_ns)
		json_u64(json, "wall_us",
			 (meta->clock.wall_ns + start_ns - meta->clock.clock_ns) / NS_PER_US);
	return buffer_check(&command);
}

/* The document comes last, so a page that has it is whole. */
struct sonde_error *html_page_end(struct html_page *page)
{
	json_end_object(&page->json);
	if (ferror(page->json.stream) || fclose(TAKE(page->json.stream)))
		return error_no_memory();
	fputs("<script data-name=\"document\"", page->stream);
	TRY(finish_block(page, page->document, page->document_bytes));
	fputs(web_page_tail, page->stream);
	return NULL;
}

void html_page_free(struct html_page *page)
{
	fclosep(&page->json.stream);
	free(page->document);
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
