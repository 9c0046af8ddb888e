/* Short texts: the values of flags, files of credentials, and what peers ask and answer. */
#include "cli/filter_flags.h"
#include "exporter/push/credentials.h"
#include "exporter/push/verdict.h"
#include "fuzz.h"
#include "history/pushed.h"
#include "protocol/steering.h"
#include "remote/target_address.h"

static struct sonde_error *read_filters(const char *text)
{
	static flag_parser *const parsers[] = { filter_parse_pids, filter_parse_cpus,
						filter_parse_symbols, filter_parse_label };
	CLEANUP(filter_options_free) struct filter_options options = { 0 };
	const struct sample_filter *filter = &options.filter;
	const struct meta_clock clock = { .wall_ns = 1700000000 * NS_PER_SECOND };

	for (size_t i = 0; i < ARRAY_SIZE(parsers); i++)
		error_discard(parsers[i](text, &options));
	TRY(filter_parse_time(text, &options));
	if (!filter->start_of_day.is_given && !filter->end_of_day.is_given)
		return NULL;
	time_of_day_after(&filter->end_of_day, clock.wall_ns);
	return time_of_day_place(&filter->start_of_day, &filter->end_of_day, &clock, 0,
				 &(struct placed_span){ 0 });
}

static struct sonde_error *read_credentials(struct push_settings settings)
{
	CLEANUP(credentials_free) struct credentials credentials = { 0 };

	TRY(credentials_read(&settings, &credentials));
	if (credentials.token && strpbrk(credentials.token, "\r\n"))
		abort();
	return NULL;
}

static struct sonde_error *read_pushed(const uint8_t *bytes, size_t size_bytes)
{
	CLEANUP(pushed_free) struct pushed pushed = { 0 };

	fuzz_put("pushed-node/files", bytes, size_bytes);
	TRY(pushed_read(".", &(struct layout_host){ "node" }, &pushed));
	pushed_outcome_of(&pushed, LAYOUT_FILE_SECONDS);
	return NULL;
}

/* Takes over @message's content. */
static void read_steering(struct buffer *message)
{
	CLEANUP(steering_free) struct steering steering = { 0 };
	CLEANUP(wire_free) struct wire request = { 0 };

	wire_begin_reading(&request, message);
	wire_steering(&request, &steering);
}

struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes)
{
	CLEANUP(client_answer_free) struct client_answer answer = { .status = 422 };
	const char *path = fuzz_file(bytes, size_bytes);

	buffer_append(&answer.body, bytes, size_bytes);
	TRY(buffer_check(&answer.body));

	const char *text = buffer_string(&answer.body);

	error_discard(read_filters(text));
	error_discard(target_address_parse(text, &(struct target_address){ 0 }));
	layout_parse_name(text, &(struct layout_file){ 0 });
	error_discard(read_credentials((struct push_settings){ .basic_auth_path = path }));
	error_discard(read_credentials((struct push_settings){ .token_path = path }));
	error_discard(read_pushed(bytes, size_bytes));
	verdict_of(&answer);
	error_discard(verdict_explain(&answer));
	read_steering(&answer.body);
	return NULL;
}
