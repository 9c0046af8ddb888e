#include "binary/ahead.h"

#include "binary/internal.h"

static void *open_source(void *context)
{
	struct binary *binary = context;
	struct source_ahead *ahead = &binary->source_ahead;

	ahead->error = binary_read_source(binary, ahead->detail, ahead->jobs, &ahead->source);
	--*binary_set_threads_ahead(binary->set);
	return NULL;
}

void ahead_open_source(struct binary *binary, enum source_detail detail, unsigned int jobs)
{
	struct source_ahead *ahead = &binary->source_ahead;
	atomic_uint *threads = binary_set_threads_ahead(binary->set);

	if (ahead->was_asked || atomic_exchange(&ahead->was_asked, true))
		return;

	LOCK_SCOPE(&binary->lock);

	ahead->detail = detail;
	ahead->jobs = parallel_jobs(jobs);
	ahead->is_started = ++*threads <= ahead->jobs && ahead->jobs > 1 &&
			    thread_start(&ahead->thread, open_source, binary) == 0;
	*threads -= !ahead->is_started;
}

void ahead_prepare_name(struct binary *binary, const struct symbol *symbol)
{
	if (!binary->has_prepared_overloads && binary_seeks_overload(symbol) &&
	    !atomic_exchange(&binary->has_prepared_overloads, true))
		binary_index_overloads(binary);
	if (!binary->has_prepared_namesakes && namesakes_need_table(binary, symbol) &&
	    !atomic_exchange(&binary->has_prepared_namesakes, true))
		namesakes_find_file(binary, symbol);
}

bool ahead_awaits_kernel(const struct binary *binary)
{
	const struct binary *kernel = binary_get_kernel(binary);

	return kernel && kernel->is_listing && !kernel->code_once.done;
}
