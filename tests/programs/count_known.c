/*
 * usage: count_known EVENTS Counts EVENTS over 1000 calls of getppid() and 300 writes to a
 * variable, whose address replaces an @ in EVENTS. Prints each event's name, leader and count;
 * warnings go to stderr.
 */
#include <inttypes.h>
#include <sys/syscall.h>

#include "event/machine_local.h"
#include "event/open.h"
#include "event/parse.h"

static volatile uint64_t watched;

static struct sonde_error *count(const char *events, struct notes *notes)
{
	CLEANUP(event_list_free) struct event_list list = { 0 };
	CLEANUP(places_free) struct places places = { 0 };
	CLEANUP(event_fds_close) struct event_fds fds = { 0 };
	struct machine machine = machine_local(NULL);

	TRY(event_list_parse(&list, &machine, events));
	TRY(scope_expand(&(struct scope){ 0 }, &machine, 0, THREAD_ON_ANY_CPU, &places));
	TRY(event_list_open(&list, &places, UNSUPPORTED_FAILS, notes, &fds));
	for (int i = 0; i < 1000; i++)
		syscall(SYS_getppid);
	for (int i = 0; i < 300; i++)
		watched = i;
	vec_for_each (event, &list.events) {
		uint64_t value;

		if (read(event_fd(&fds, event - list.events.items, 0), &value, sizeof(value)) < 0)
			return error_new(SONDE_ERROR_OS, "cannot read %s", event->name);
		printf("%s %zu %" PRIu64 "\n", event->name, event->leader, value);
	}
	return NULL;
}

static void print_warning(void *context UNUSED, const char *message)
{
	fprintf(stderr, "%s\n", message);
}

int main(int argc UNUSED, char **argv)
{
	CLEANUP(notes_free) struct notes notes = NOTES_INIT;
	CLEANUP(buffer_free) struct buffer events = { 0 };

	notes.on_warning = print_warning;
	for (const char *next = argv[1]; *next; next++) {
		if (*next == '@')
			buffer_printf(&events, "%p", (void *)&watched);
		else
			buffer_append(&events, next, 1);
	}
	return notes_demote(&notes, count(buffer_string(&events), &notes));
}
