/*
 * Reading a recording's samples one by one, in time order and with names.
 *
 *	sonde_recording_open("perf.data", NULL, &recording);
 *	while (!sonde_recording_next(recording, &sample) && sample)
 *		use(sonde_sample_function(sample, 0), sonde_sample_period(sample));
 *	sonde_recording_close(recording);
 *
 * This is in a library of its own: see `pkg-config sonde-recording`. It leaves the caller's signal
 * handlers, limits and standard streams alone. It maps the files that it reads, so one that is
 * truncated meanwhile raises SIGBUS. One thread at a time may use a handle.
 */
#ifndef SONDE_RECORDING_H
#define SONDE_RECORDING_H

#include <sonde/error.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sonde_recording;
struct sonde_sample;

/* Zero is the default for every field but @size. Later versions add fields at the end. */
struct sonde_recording_options {
	/* sizeof(struct sonde_recording_options) */
	size_t size;
	/* A folder to search for binaries first, and the recorded kernel's file. */
	const char *symfs;
	const char *vmlinux;
	/* How many threads may work during a call. 0 means one for each CPU. */
	uint32_t jobs;
	/* Not 0: inlined functions get no frames of their own. */
	uint32_t no_inline;
	/* Not 0: frames have no files and lines, which is faster. */
	uint32_t no_lines;
	/* Not 0: samples have no labels, whose distinct values take memory. */
	uint32_t no_labels;
	/*
	 * Only the samples from @start_ns to @end_ns, on the recording's clock. That of a folder of
	 * profiles counts from 1970. An end of 0 is none.
	 */
	uint64_t start_ns, end_ns;
	/* Only those of a cgroup and all below it, of a job's ID, and of a pod's [NAMESPACE/]NAME.
	 */
	const char *cgroup, *job, *pod;
};

/*
 * @path is a recording by sonde or perf, a pack, or a folder of `sonde exporter --profile-dir`; "-"
 * asks for standard input. Null @options mean the defaults.
 */
SONDE_API struct sonde_error *sonde_recording_open(const char *path,
						   const struct sonde_recording_options *options,
						   struct sonde_recording **recording);

/* Accepts null. */
SONDE_API void sonde_recording_close(struct sonde_recording *recording);

/*
 * *@sample is null at the end, and after an error. It is valid until the next call, and the strings
 * that it gives until the recording is closed.
 */
SONDE_API struct sonde_error *sonde_recording_next(struct sonde_recording *recording,
						   const struct sonde_sample **sample);

/*
 * Once the end is reached: what makes the samples less than the truth, such as losses, a file that
 * is cut short or a missing binary. Each is worded as an error is, with any remedy on a line of its
 * own. Null past the last warning.
 */
SONDE_API const char *sonde_recording_warning(const struct sonde_recording *recording,
					      size_t index);

/* As in "cycles:u". */
SONDE_API const char *sonde_sample_event(const struct sonde_sample *sample);

/* How many events it stands for. For a clock, those are nanoseconds. */
SONDE_API uint64_t sonde_sample_period(const struct sonde_sample *sample);

/* On the recording's clock, or 0 if it has no times. For a wait, this is its end. */
SONDE_API uint64_t sonde_sample_time_ns(const struct sonde_sample *sample);

/* When a wait began. For any other sample, its time. */
SONDE_API uint64_t sonde_sample_start_ns(const struct sonde_sample *sample);

/* Each is -1 if it was not recorded. */
SONDE_API int32_t sonde_sample_pid(const struct sonde_sample *sample);
SONDE_API int32_t sonde_sample_tid(const struct sonde_sample *sample);
SONDE_API int32_t sonde_sample_cpu(const struct sonde_sample *sample);

/* The thread's name at that time, or ":TID". */
SONDE_API const char *sonde_sample_comm(const struct sonde_sample *sample);

/* At least 1. Frame 0 is the leaf. Past the last frame, the functions below give null or 0. */
SONDE_API size_t sonde_sample_frame_count(const struct sonde_sample *sample);

/* Demangled. Code with no symbol is "LIBRARY+0xOFFSET", or "[unknown]". */
SONDE_API const char *sonde_sample_function(const struct sonde_sample *sample, size_t frame);

/* As in "libc.so.6" and "[kernel.kallsyms]". */
SONDE_API const char *sonde_sample_dso(const struct sonde_sample *sample, size_t frame);

/* Of the source. Null and 0 where unknown. */
SONDE_API const char *sonde_sample_file(const struct sonde_sample *sample, size_t frame);
SONDE_API uint32_t sonde_sample_line(const struct sonde_sample *sample, size_t frame);

enum sonde_frame_kind {
	/* Machine code, also if it was made at run time, and also that of an interpreter itself. */
	SONDE_FRAME_NATIVE = 1,
	/* Native code that was inlined into the next frame. */
	SONDE_FRAME_INLINED,
	/* A function of Python or JavaScript that its interpreter was running. */
	SONDE_FRAME_INTERPRETED,
	/* No function, but a remark in square brackets, such as "[blocked]" or "[truncated]". */
	SONDE_FRAME_MARKER
};

SONDE_API enum sonde_frame_kind sonde_sample_frame_kind(const struct sonde_sample *sample,
							size_t frame);

/* Labels are named as for `sonde report --sort`: "state", "mem", "field:fd". Null past the last. */
SONDE_API size_t sonde_sample_label_count(const struct sonde_sample *sample);
SONDE_API const char *sonde_sample_label_name(const struct sonde_sample *sample, size_t label);
SONDE_API const char *sonde_sample_label_value(const struct sonde_sample *sample, size_t label);

/* The value of the label @name, or null if the sample has none. */
SONDE_API const char *sonde_sample_label(const struct sonde_sample *sample, const char *name);

#ifdef __cplusplus
}
#endif

#endif
