#include "runtime/frame_table.h"

#include "base/intern.h"
#include "base/parallel.h"

struct frame_table {
	pthread_mutex_t lock;
	/* Each is a frame's record. */
	struct intern_table frames;
	struct buffer record, news;
};

struct sonde_error *frame_table_new(struct frame_table **table)
{
	*table = malloc(sizeof(**table));
	if (!*table)
		return error_no_memory();
	**table = (struct frame_table){ PTHREAD_MUTEX_INITIALIZER };
	TRY(frame_table_add_marker(*table, "[too many distinct frames]", &(uint32_t){ 0 }));
	return frame_table_add_marker(*table, "[native frames unknown]", &(uint32_t){ 0 });
}

void frame_table_free(struct frame_table *table)
{
	if (!table)
		return;
	intern_table_free(&table->frames);
	buffer_free(&table->record);
	buffer_free(&table->news);
	free(table);
}

struct sonde_error *frame_table_add(struct frame_table *table, const struct managed_frame *frame,
				    uint32_t *number)
{
	LOCK_SCOPE(&table->lock);
	size_t count = table->frames.strings.count;

	buffer_clear(&table->record);
	build_managed_frame(&table->record, frame);
	TRY(buffer_check(&table->record));

	struct slice record = { table->record.bytes.items, table->record.bytes.count };

	if (count == MANAGED_MAX_FRAMES) {
		const uint32_t *known = slice_map_find(&table->frames.ids, record);

		*number = known ? *known : MANAGED_FRAME_OVERFLOW;
		return NULL;
	}
	TRY(intern_bytes(&table->frames, record.bytes, record.length, number));
	if (*number == count)
		buffer_append(&table->news, record.bytes, record.length);
	return buffer_check(&table->news);
}

struct sonde_error *frame_table_add_marker(struct frame_table *table, const char *name,
					   uint32_t *number)
{
	return frame_table_add(table, &(struct managed_frame){ name, name, "", .is_marker = true },
			       number);
}

void frame_table_hand_over(struct frame_table *table, struct buffer *records)
{
	LOCK_SCOPE(&table->lock);

	buffer_append(records, table->news.bytes.items, table->news.bytes.count);
	buffer_clear(&table->news);
}
