#include "history/layout.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/outfile.h"
#include "base/parse.h"
#include "perfdata/format.h"

#define SUFFIX ".data"

enum {
	HOUR_SECONDS = 60 * 60,
	DAY_SECONDS = 24 * HOUR_SECONDS,
	/* How much of a name is its day's folder, its hour's, and all before the host. */
	DAY_LENGTH = sizeof("YYYY-MM-DD") - 1,
	HOUR_LENGTH = sizeof("YYYY-MM-DD/HH") - 1,
	STAMP_LENGTH = sizeof("YYYY-MM-DD/HH/MMSS-") - 1,
};

struct layout_host layout_host_of(const char *node_name)
{
	struct layout_host host = { "_" };

	for (size_t i = 0; node_name[i] && i < sizeof(host.text) - 1; i++) {
		char character = node_name[i];

		host.text[i] = '_';
		if (isalnum((unsigned char)character) || character == '.' || character == '-')
			host.text[i] = character;
	}
	return host;
}

struct layout_name layout_name_of(const struct layout_file *file)
{
	struct layout_name name;
	struct tm parts = { 0 };

	gmtime_r(&(time_t){ (time_t)file->start_s }, &parts);
	size_t length = strftime(name.text, STAMP_LENGTH + 1, "%Y-%m-%d/%H/%M%S-", &parts);

	snprintf(name.text + length, sizeof(name.text) - length, "%s" SUFFIX, file->host.text);
	return name;
}

/* Reads as much of a time as the first @length characters of a name hold. */
static bool parse_stamp(const char *name, size_t length, uint64_t *time_s)
{
	char stamp[] = "1970-01-01/00/0000-";
	struct tm parts = { 0 };

	if (strnlen(name, length) < length)
		return false;
	memcpy(stamp, name, length);
	if (!strptime(stamp, "%Y-%m-%d/%H/%M%S-", &parts))
		return false;

	time_t time = timegm(&parts);

	*time_s = time;
	/* The way back refuses the 30th of February, and numbers that are spelt another way. */
	return time >= 0 &&
	       !strncmp(layout_name_of(&(struct layout_file){ time }).text, stamp, STAMP_LENGTH);
}

bool layout_parse_name(const char *name, struct layout_file *file)
{
	char host[LAYOUT_HOST_BYTES];

	if (!parse_stamp(name, STAMP_LENGTH, &file->start_s))
		return false;

	const char *rest = name + STAMP_LENGTH, *suffix = strrchr(rest, '.');

	if (!suffix)
		return false;
	snprintf(host, sizeof(host), "%.*s", (int)(suffix - rest), rest);
	file->host = layout_host_of(host);
	return equal_string(layout_name_of(file).text, name);
}

void layout_path(const char *folder, const struct layout_file *file, struct buffer *path)
{
	buffer_printf(path, "%s/%s", folder, layout_name_of(file).text);
}

struct file_search {
	const char *folder;
	int folder_fd;
	const struct layout_query *query;
	layout_file_vec *files;
	size_t first;
};

static bool overlaps(const struct layout_query *query, uint64_t start_s, uint64_t length_s)
{
	return start_s < query->end_s && start_s + length_s > query->start_s;
}

static bool has_type(DIR *folder, const struct dirent *entry, unsigned char type)
{
	struct stat status;

	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type == type;
	return fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       IFTODT(status.st_mode) == type;
}

/* @below is empty, or ends with a slash. A folder that was pruned meanwhile yields null. */
static struct sonde_error *open_below(const struct file_search *listing, const char *below,
				      DIR **opened)
{
	CLEANUP(closep)
	int fd = openat(listing->folder_fd, *below ? below : ".", O_DIRECTORY | O_CLOEXEC);

	*opened = fd < 0 ? NULL : fdopendir(fd);
	if (*opened)
		take_fd(&fd);
	else if (errno != ENOENT)
		return error_os(errno, "cannot list %s/%s", listing->folder, below);
	return NULL;
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The starts of the wanted days in the folder, or of the wanted hours in a day's, in order. */
static struct sonde_error *list_periods(const struct file_search *listing, const char *below,
					u64_vec *starts)
{
	CLEANUP(closedirp) DIR *folder = NULL;
	size_t length = *below ? HOUR_LENGTH : DAY_LENGTH;

	TRY(open_below(listing, below, &folder));
	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		char name[HOUR_LENGTH + 1];
		uint64_t start_s;

		if (snprintf(name, sizeof(name), "%s%s", below, entry->d_name) == (int)length &&
		    parse_stamp(name, length, &start_s) &&
		    overlaps(listing->query, start_s, *below ? HOUR_SECONDS : DAY_SECONDS) &&
		    has_type(folder, entry, DT_DIR))
			TRY(vec_push(starts, start_s));
	}
	vec_sort(starts, compare_times);
	return NULL;
}

static struct layout_name folder_of(uint64_t time_s, size_t length)
{
	struct layout_name name = layout_name_of(&(struct layout_file){ time_s });

	name.text[length + 1] = '\0';
	return name;
}

static struct sonde_error *list_hour(const struct file_search *listing, uint64_t hour_s)
{
	const struct layout_query *query = listing->query;
	struct layout_name below = folder_of(hour_s, HOUR_LENGTH);
	CLEANUP(closedirp) DIR *folder = NULL;

	TRY(open_below(listing, below.text, &folder));
	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		char name[sizeof(below) + sizeof(entry->d_name)];
		struct layout_file file;

		snprintf(name, sizeof(name), "%s%s", below.text, entry->d_name);
		if (layout_parse_name(name, &file) &&
		    overlaps(query, layout_minute_s(file.start_s), LAYOUT_FILE_SECONDS) &&
		    (!query->host || equal_string(query->host, file.host.text)) &&
		    has_type(folder, entry, DT_REG))
			TRY(vec_push(listing->files, file));
	}
	return NULL;
}

static bool has_enough(const struct file_search *listing)
{
	return listing->query->enough &&
	       listing->files->count - listing->first >= listing->query->enough;
}

static uint64_t period_at(const struct file_search *listing, const u64_vec *starts, size_t index)
{
	return starts->items[listing->query->from_the_end ? starts->count - 1 - index : index];
}

static struct sonde_error *list_day(const struct file_search *listing, uint64_t day_s)
{
	CLEANUP(vec_free) u64_vec hours = { 0 };

	TRY(list_periods(listing, folder_of(day_s, DAY_LENGTH).text, &hours));
	for (size_t i = 0; i < hours.count && !has_enough(listing); i++)
		TRY(list_hour(listing, period_at(listing, &hours, i)));
	return NULL;
}

static int compare_files(const void *first, const void *second)
{
	const struct layout_file *a = first, *b = second;

	return COMPARE(a->start_s, b->start_s) ?: strcmp(a->host.text, b->host.text);
}

struct sonde_error *layout_list(const char *folder, const struct layout_query *query,
				layout_file_vec *files)
{
	CLEANUP(closep) int fd = open(folder, O_DIRECTORY | O_CLOEXEC);
	CLEANUP(vec_free) u64_vec days = { 0 };
	struct file_search listing = { folder, fd, query, files, files->count };

	if (fd < 0)
		return error_os(errno, "cannot open %s", folder);
	TRY(list_periods(&listing, "", &days));
	for (size_t i = 0; i < days.count && !has_enough(&listing); i++)
		TRY(list_day(&listing, period_at(&listing, &days, i)));
	if (files->count > listing.first)
		qsort(files->items + listing.first, files->count - listing.first,
		      sizeof(*files->items), compare_files);
	return NULL;
}

bool layout_file_is_finished(int fd)
{
	struct perfdata_header header;

	return pread(fd, &header, sizeof(header), 0) == sizeof(header) && header.data.size;
}

/* A lock of this kind ends with its holder, and can be asked about without being taken. */
bool layout_file_is_growing(int fd)
{
	struct flock lock = { .l_type = F_RDLCK };

	return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void layout_file_hold(int fd)
{
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK });
}

/* Replaces @fd by one for the folder in it that @name gives from @start to @end. */
static bool step_into(int *fd, struct layout_name name, size_t start, size_t end, bool creates)
{
	name.text[end] = '\0';
	if (creates && mkdirat(*fd, name.text + start, S_IRWXU) < 0 && errno != EEXIST)
		return false;

	int inner_fd =
		openat(*fd, name.text + start, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (inner_fd < 0)
		return false;
	close(*fd);
	*fd = inner_fd;
	return true;
}

struct sonde_error *layout_open_hour(const char *folder, uint64_t time_s, bool creates, int *result)
{
	struct layout_name name = folder_of(time_s, HOUR_LENGTH);
	CLEANUP(closep) int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0 || !step_into(&fd, name, 0, DAY_LENGTH, creates) ||
	    !step_into(&fd, name, DAY_LENGTH + 1, HOUR_LENGTH, creates))
		return error_os(errno, "cannot %s %s/%s", creates ? "create" : "open", folder,
				name.text);
	*result = take_fd(&fd);
	return NULL;
}

void layout_tidy_hour(const char *folder, uint64_t time_s)
{
	struct layout_name day = folder_of(time_s, DAY_LENGTH);
	struct layout_name hour = folder_of(time_s, HOUR_LENGTH);
	CLEANUP(closep) int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(closep) int day_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	/* Another node may be about to write there. */
	if (time_s / HOUR_SECONDS == (uint64_t)time(NULL) / HOUR_SECONDS)
		return;
	if (step_into(&day_fd, day, 0, DAY_LENGTH, false) &&
	    unlinkat(day_fd, hour.text + DAY_LENGTH + 1, AT_REMOVEDIR) == 0)
		unlinkat(fd, day.text, AT_REMOVEDIR);
}

struct sonde_error *layout_lock(const char *folder, const struct layout_host *host, int *result)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };

	buffer_printf(&path, "%s/lock-%s", folder, host->text);
	TRY(buffer_check(&path));

	CLEANUP(closep)
	int fd = open(buffer_string(&path), O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
		      S_IRUSR | S_IWUSR);

	if (fd < 0)
		return error_os(errno, "cannot create %s", buffer_string(&path));
	/* A file system that has no locks is still worth writing to. */
	if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return error_new(SONDE_ERROR_OTHER,
				 "another exporter is writing the profiles of %s to %s\n"
				 "stop that one, or give this one another --profile-dir",
				 host->text, folder);
	*result = take_fd(&fd);
	return NULL;
}

bool layout_is_folder(const char *folder)
{
	char path[PATH_MAX];

	return snprintf(path, sizeof(path), "%s/" LAYOUT_MARKER, folder) < (int)sizeof(path) &&
	       file_is_regular(path);
}

struct sonde_error *layout_check(const char *folder)
{
	CLEANUP(buffer_free) struct buffer content = { 0 };
	uint64_t version;

	if (access(folder, X_OK) < 0)
		return error_os(errno, "cannot open %s", folder);
	if (!layout_is_folder(folder))
		return error_new(SONDE_ERROR_FORMAT,
				 "%s is not a folder of profiles: it has no file " LAYOUT_MARKER
				 "\n'sonde exporter --profile-dir' makes such folders",
				 folder);
	TRY(file_read_attribute(&content, "%s/" LAYOUT_MARKER, folder));
	if (!parse_u64(buffer_string(&content), &version) || !version)
		return error_new(SONDE_ERROR_FORMAT,
				 "%s/" LAYOUT_MARKER " is damaged: it should hold a version number",
				 folder);
	if (version > LAYOUT_VERSION)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "the profiles in %s are of version %" PRIu64
				 ", and this sonde knows only version %d\nuse a newer sonde",
				 folder, version, LAYOUT_VERSION);
	return NULL;
}

static struct sonde_error *write_marker(const char *folder)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };
	CLEANUP(outfile_close) struct outfile marker = { 0 };

	buffer_printf(&path, "%s/" LAYOUT_MARKER, folder);
	TRY(buffer_check(&path));
	TRY(outfile_open_private(&marker, buffer_string(&path)));
	fprintf(marker.stream, "%d\n", LAYOUT_VERSION);
	return outfile_commit(&marker);
}

struct sonde_error *layout_create(const char *folder)
{
	TRY(directory_create(folder, S_IRWXU));
	if (!layout_is_folder(folder))
		TRY(write_marker(folder));
	return layout_check(folder);
}
