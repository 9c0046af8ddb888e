/*
 * What folders of continuous profiles have for one range of time. It is found from the files' names
 * and facts, so that only those with samples of the chosen jobs need to be decompressed.
 */
#pragma once

#include "history/query/folders.h"
#include "history/query/job_choice.h"
#include "history/query/minute.h"

struct inventory_file {
	const char *path;
	/* Indexes the inventory's hosts. */
	uint32_t host;
	/* The time that it has the samples of. */
	struct wall_range held;
	/* As FACT_IDLE_SINCE, and no later than its start. */
	uint64_t idle_since_ns;
	uint64_t recording_id;
	/* It may have samples of the chosen jobs. */
	bool is_wanted;
	bool is_growing;
};

/* A zeroed one is empty. */
struct inventory {
	struct wall_range range;
	/* Those that open, by their starts; then a later one of each host whose files end early. */
	VEC(struct inventory_file) files;
	size_t wanted_count;
	/* Those that were chosen, and wrote in the range or within an hour of it. */
	struct intern_table hosts;
	/* The folders that have no file at all in that time. */
	string_vec silent_folders;
	/* From job_list_add(), while no file is wanted. */
	struct intern_table jobs;
	/* Of the files that do not open: how many, and what is wrong with the first. */
	size_t unreadable_count;
	struct sonde_error *unreadable;
	/* Whoever may have written the wanted files. */
	uid_t owner;
	struct arena arena;
};

struct inventory_query {
	const struct folders *folders;
	struct wall_range range;
	const struct job_choice *jobs;
	struct notes *notes;
	/* Sees each wanted file while it is open. */
	struct sonde_error *(*see)(void *context, const struct minute *minute);
	void *context;
};

/* @inventory starts zeroed, and the folders must outlive it. */
MUST_CHECK struct sonde_error *inventory_read(struct inventory *inventory,
					      const struct inventory_query *query);

/* Leaves it zeroed. */
void inventory_free(struct inventory *inventory);

static inline const char *inventory_host(const struct inventory *inventory,
					 const struct inventory_file *file)
{
	return inventory->hosts.strings.items[file->host];
}
