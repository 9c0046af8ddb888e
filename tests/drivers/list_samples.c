/* usage: list_samples [OPTION=VALUE]... FILE. Writes a line for each sample, with tabs in it. */
#include <inttypes.h>
#include <signal.h>
#include <sonde/recording.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

struct process_state {
	void (*handlers[NSIG])(int);
	sigset_t blocked;
	struct rlimit limits[RLIMIT_NLIMITS];
	ino_t streams[3];
};

static void observe(struct process_state *state)
{
	struct sigaction action;
	struct stat status;

	memset(state, 0, sizeof(*state));
	for (int number = 1; number < NSIG; number++)
		if (sigaction(number, NULL, &action) == 0)
			state->handlers[number] = action.sa_handler;
	sigprocmask(SIG_BLOCK, NULL, &state->blocked);
	for (int resource = 0; resource < RLIMIT_NLIMITS; resource++)
		getrlimit(resource, &state->limits[resource]);
	for (int fd = 0; fd < 3; fd++)
		if (fstat(fd, &status) == 0)
			state->streams[fd] = status.st_ino;
}

static void check(struct sonde_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "%s\n", sonde_error_message(error));
	sonde_error_free(error);
	exit(EXIT_FAILURE);
}

static void print_sample(const struct sonde_sample *sample)
{
	size_t frames = sonde_sample_frame_count(sample), labels = sonde_sample_label_count(sample);

	if (sonde_sample_function(sample, frames) || sonde_sample_label_name(sample, labels))
		abort();
	printf("%s\t%s\t%" PRId32 "\t%" PRId32 "\t%" PRId32 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64
	       "\t",
	       sonde_sample_event(sample), sonde_sample_comm(sample), sonde_sample_pid(sample),
	       sonde_sample_tid(sample), sonde_sample_cpu(sample), sonde_sample_start_ns(sample),
	       sonde_sample_time_ns(sample), sonde_sample_period(sample));
	for (size_t i = 0; i < labels; i++) {
		const char *name = sonde_sample_label_name(sample, i);

		printf("%s=%s|", name, sonde_sample_label(sample, name));
	}
	for (size_t i = 0; i < frames; i++)
		printf("\t%s|%s|%s|%" PRIu32 "|%d", sonde_sample_function(sample, i),
		       sonde_sample_dso(sample, i), sonde_sample_file(sample, i) ?: "",
		       sonde_sample_line(sample, i), sonde_sample_frame_kind(sample, i));
	putchar('\n');
}

static void set_option(struct sonde_recording_options *options, char *value)
{
	const char *name = strsep(&value, "=");

	if (strcmp(name, "start_ns") == 0)
		options->start_ns = strtoull(value, NULL, 10);
	else if (strcmp(name, "end_ns") == 0)
		options->end_ns = strtoull(value, NULL, 10);
	else if (strcmp(name, "cgroup") == 0)
		options->cgroup = value;
	else if (strcmp(name, "job") == 0)
		options->job = value;
	else if (strcmp(name, "pod") == 0)
		options->pod = value;
}

int main(int argc, char **argv)
{
	struct process_state before, during;
	struct sonde_recording *recording;
	const struct sonde_sample *sample;
	struct sonde_recording_options options = { sizeof(options) };
	struct rlimit files;

	for (int i = 1; i < argc - 1; i++)
		set_option(&options, argv[i]);
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max / 2;
	setrlimit(RLIMIT_NOFILE, &files);
	observe(&before);
	check(sonde_recording_open(argv[argc - 1], argc > 2 ? &options : NULL, &recording));
	for (;;) {
		check(sonde_recording_next(recording, &sample));
		if (!sample)
			break;
		print_sample(sample);
	}
	for (size_t i = 0; sonde_recording_warning(recording, i); i++)
		fprintf(stderr, "%s\n", sonde_recording_warning(recording, i));
	observe(&during);
	sonde_recording_close(recording);
	return memcmp(&before, &during, sizeof(before)) == 0 ? EXIT_SUCCESS : 2;
}
