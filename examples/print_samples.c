/*
 * Prints each sample of a recording with its labels, and then its frames from the leaf outwards.
 *
 *	cc print_samples.c $(pkg-config --cflags --libs sonde-recording) && ./a.out [FILE]
 */
#include <inttypes.h>
#include <sonde/recording.h>
#include <stdio.h>
#include <stdlib.h>

static void print_sample(const struct sonde_sample *sample)
{
	printf("%" PRIu64 " %s %" PRId32 "/%" PRId32 " %s %" PRIu64, sonde_sample_time_ns(sample),
	       sonde_sample_comm(sample), sonde_sample_pid(sample), sonde_sample_tid(sample),
	       sonde_sample_event(sample), sonde_sample_period(sample));
	for (size_t i = 0; i < sonde_sample_label_count(sample); i++)
		printf(" %s=%s", sonde_sample_label_name(sample, i),
		       sonde_sample_label_value(sample, i));
	putchar('\n');
	for (size_t i = 0; i < sonde_sample_frame_count(sample); i++) {
		printf("\t%s", sonde_sample_function(sample, i));
		if (sonde_sample_file(sample, i))
			printf(" at %s:%" PRIu32, sonde_sample_file(sample, i),
			       sonde_sample_line(sample, i));
		putchar('\n');
	}
}

int main(int argc, char **argv)
{
	struct sonde_recording *recording;
	const struct sonde_sample *sample;
	struct sonde_error *error =
		sonde_recording_open(argc > 1 ? argv[1] : "perf.data", NULL, &recording);

	while (!error && !(error = sonde_recording_next(recording, &sample)) && sample)
		print_sample(sample);
	for (size_t i = 0; !error && sonde_recording_warning(recording, i); i++)
		fprintf(stderr, "warning: %s\n", sonde_recording_warning(recording, i));
	sonde_recording_close(recording);
	if (!error)
		return EXIT_SUCCESS;
	fprintf(stderr, "%s\n", sonde_error_message(error));
	sonde_error_free(error);
	return EXIT_FAILURE;
}
