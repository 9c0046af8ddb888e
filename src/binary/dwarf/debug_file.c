#include "binary/dwarf/debug_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <limits.h>
#include <stdarg.h>

#include "base/apk.h"
#include "base/file.h"
#include "base/path.h"
#include "binary/dwarf/debug_file_server.h"
#include "binary/elf/elf_file.h"

#define SYSTEM_DEBUG "/usr/lib/debug"

enum need {
	NEED_CODE,
	NEED_SYMBOLS,
	NEED_DWARF,
	/* A file of dwz's may hold nothing but strings. */
	NEED_ANYTHING,
};

/* One search. Each step does nothing once a file is found, so steps are listed with no checks. */
struct hunt {
	const struct file_search *search;
	const char *path;
	enum need need;
	struct build_id id;
	/* Empty if there is no ID. */
	char id_text[BUILD_ID_TEXT_BYTES];
	/* From .gnu_debuglink; null if there is none. */
	const char *link;
	uint32_t link_crc;
	/* Who chose the paths that are being tried. */
	uid_t author;

	struct found_file *found;
	/* The places tried, for the message. */
	struct buffer trail;
	/* The first of them that has a file which is damaged or from another build. */
	size_t unfit_start, unfit_bytes;
	/* Some file was there, but damaged or from another build. */
	bool saw_unfit;
};

void found_file_close(struct found_file *file)
{
	if (file->path)
		close(file->fd);
	free(file->path);
	*file = (struct found_file){ 0 };
}

static struct hunt hunt_begin(const struct file_search *search, const char *path,
			      const struct build_id *id, enum need need, struct found_file *found)
{
	struct hunt hunt = { search, path, need, *id, .found = found };

	build_id_format(id, hunt.id_text);
	*found = (struct found_file){ 0 };
	return hunt;
}

static void note_place(struct hunt *hunt, const char *place, const char *objection)
{
	buffer_printf(&hunt->trail, "%s%s", hunt->trail.bytes.count ? ", " : "", place);
	if (objection)
		buffer_printf(&hunt->trail, " (%s)", objection);
}

/* A debug file keeps the headers of the code's sections, but not their content. */
static bool has_code(const struct elf_file *file)
{
	vec_for_each (section, &file->sections)
		if (section->flags & SHF_EXECINSTR)
			return section->type != SHT_NOBITS;
	return true;
}

/* These return why @file will not do, or null if it will. */
static const char *check_content(const struct elf_file *file, enum need need)
{
	if (need == NEED_CODE && !has_code(file))
		return "no code";
	if (need == NEED_SYMBOLS && !elf_file_section_of_type(file, SHT_SYMTAB))
		return "stripped";
	if (need == NEED_DWARF && !elf_file_section(file, ".debug_info"))
		return "stripped";
	return NULL;
}

static const char *check_identity(const struct hunt *hunt, const struct elf_file *file)
{
	bool matches = !hunt->id.size && hunt->need == NEED_CODE;

	if (hunt->id.size && file->build_id.size)
		matches = build_id_equal(&hunt->id, &file->build_id);
	else if (hunt->link)
		matches = libdeflate_crc32(0, file->content.start, cursor_left(&file->content)) ==
			  hunt->link_crc;
	return matches ? NULL : "another build";
}

static const char *check_file(struct hunt *hunt, int fd)
{
	CLEANUP(elf_file_closep) struct elf_file *file = NULL;
	bool is_elf = !error_discard(elf_file_from_fd(fd, hunt->path, &file));
	const char *objection = is_elf ? check_identity(hunt, file) : "not ELF, or damaged";

	/* The section headers come last, so they are the first to go when a file is cut short. */
	if (!objection && hunt->need != NEED_CODE && !file->sections.count)
		objection = "no sections";
	hunt->saw_unfit |= objection != NULL;
	return objection ?: check_content(file, hunt->need);
}

static void accept_file(struct hunt *hunt, int fd, const char *path)
{
	*hunt->found = (struct found_file){ fd, strdup(path) };
	if (!hunt->found->path) {
		close(fd);
		hunt->trail.failed = true;
	}
}

/* Takes @fd, which is -1 if @place has nothing. */
static void consider(struct hunt *hunt, int fd, const char *place, const char *path)
{
	bool saw_unfit_before = hunt->saw_unfit;
	const char *objection = fd >= 0 ? check_file(hunt, fd) : NULL;

	if (fd >= 0 && !objection) {
		accept_file(hunt, fd, path);
		return;
	}
	closep(&fd);

	size_t start = hunt->trail.bytes.count ? hunt->trail.bytes.count + strlen(", ") : 0;

	note_place(hunt, place, objection);
	if (hunt->saw_unfit && !saw_unfit_before && hunt->trail.bytes.count > start) {
		hunt->unfit_start = start;
		hunt->unfit_bytes = hunt->trail.bytes.count - start;
	}
}

static void try_apk(struct hunt *hunt, const char *path)
{
	struct apk_library library;
	struct stat status;
	CLEANUP(closep)
	int apk_fd = apk_open(&(struct path_request){ path, hunt->author }, &status, &library);
	int fd = -1;

	if (apk_fd >= 0)
		notes_demote(hunt->search->notes, apk_extract(apk_fd, &library, &fd));
	consider(hunt, fd, path, path);
	hunt->found->is_from_apk = hunt->found->path;
}

PRINTF_LIKE(2, 3) static void try_path(struct hunt *hunt, const char *format, ...)
{
	char path[PATH_MAX + 1];
	struct stat status;
	va_list arguments;
	int fd = -1;

	if (hunt->found->path)
		return;
	/* A path that is cut here is still too long to be opened. */
	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);

	CLEANUP(sonde_error_freep)
	struct sonde_error *error =
		path_open_regular(&(struct path_request){ path, hunt->author }, &fd, &status);
	int errnum = error ? sonde_error_errno(error) : 0;

	if (error && errnum != ENOENT && errnum != ENOTDIR)
		note_place(hunt, path, sonde_error_message(error));
	else if (error)
		try_apk(hunt, path);
	else
		consider(hunt, fd, path, path);
}

static void try_build_id_tree(struct hunt *hunt, const char *root, const char *folder,
			      const char *suffix)
{
	if (root && hunt->id.size)
		try_path(hunt, "%s%s/.build-id/%.2s/%s%s", root, folder, hunt->id_text,
			 hunt->id_text + 2, suffix);
}

static void try_store(struct hunt *hunt, struct store_key key)
{
	struct store *store = hunt->search->store;
	char text[STORE_KEY_TEXT_BYTES], place[PATH_MAX];

	if (hunt->found->path || !store)
		return;
	snprintf(place, sizeof(place), "%s in the store", store_key_format(&key, text));
	consider(hunt, store_get(store, &key), place, hunt->path);
}

/* perf keeps a folder for each ID, whose files are called "elf", "vdso" and "debug". */
static void try_perf_cache(struct hunt *hunt, const char *suffix)
{
	const char *folder = getenv("PERF_BUILDID_DIR");

	if (folder && *folder)
		try_build_id_tree(hunt, folder, "", suffix);
	else
		try_build_id_tree(hunt, getenv("HOME"), "/.debug", suffix);
}

static void try_server(struct hunt *hunt, enum server_file kind)
{
	struct notes *notes = hunt->search->notes;
	struct found_file file = { .fd = -1 };

	if (hunt->found->path || !hunt->id.size || hunt->search->offline || !debug_server_is_set())
		return;
	if (notes_demote(notes, debug_server_fetch(kind, hunt->id_text, path_last_part(hunt->path),
						   notes, &file)))
		note_place(hunt, "debuginfod", NULL);
	else
		consider(hunt, file.fd, "debuginfod", file.path);
	free(file.path);
}

/* Other mappings have names such as "[vdso]" and "//anon". */
static bool is_file_path(const char *path)
{
	return path[0] != '[' && !(path[0] == '/' && path[1] == '/');
}

static void try_symfs(struct hunt *hunt)
{
	const char *symfs = hunt->search->symfs, *path = hunt->path;

	if (!symfs || !is_file_path(path))
		return;
	try_path(hunt, "%s/%s", symfs, path + (path[0] == '/'));
	if (path_last_part(path) > path + 1)
		try_path(hunt, "%s/%s", symfs, path_last_part(path));

	const char *cut = strstr(path, APK_SEPARATOR);
	const char *apk_name = cut ? memrchr(path, '/', cut - path) : NULL;

	if (apk_name && apk_name > path)
		try_path(hunt, "%s%s", symfs, apk_name);
}

/* Every place that may have a copy of the binary itself, whose build ID is known. */
static void try_copies(struct hunt *hunt)
{
	try_symfs(hunt);
	if (is_file_path(hunt->path))
		try_path(hunt, "%s", hunt->path);
	try_store(hunt, store_key_binary(&hunt->id));
	try_perf_cache(hunt, strcmp(hunt->path, "[vdso]") == 0 ? "/vdso" : "/elf");
}

/* Every local place that files a debug file under its build ID. */
static void try_debug_files_by_id(struct hunt *hunt)
{
	try_build_id_tree(hunt, hunt->search->symfs, SYSTEM_DEBUG, ".debug");
	try_build_id_tree(hunt, hunt->search->symfs, "", ".debug");
	try_build_id_tree(hunt, "", SYSTEM_DEBUG, ".debug");
	try_store(hunt, store_key_debug_file(&hunt->id));
	try_perf_cache(hunt, "/debug");
}

/* The places that GDB's manual gives for a debug link, below @root. */
static void try_link_below(struct hunt *hunt, const char *root)
{
	const char *path = hunt->path;
	int folder_length = path_last_part(path) - path;

	try_path(hunt, "%s%.*s%s", root, folder_length, path, hunt->link);
	try_path(hunt, "%s%.*s.debug/%s", root, folder_length, path, hunt->link);
	if (path[0] == '/')
		try_path(hunt, "%s" SYSTEM_DEBUG "%.*s%s", root, folder_length, path, hunt->link);
}

/* Without a build ID, a debug file is known by the name and the checksum in the link to it. */
static struct store_key debug_file_key(const struct hunt *hunt)
{
	return hunt->id.size || !hunt->link
		       ? store_key_debug_file(&hunt->id)
		       : store_key_unidentified(0, hunt->link, hunt->link_crc, 0);
}

static void collect_debug_file(const struct hunt *hunt)
{
	struct store_key key = debug_file_key(hunt);

	if (hunt->found->path)
		file_set_add(hunt->search->files_used, &key, hunt->found->fd);
}

static void try_link(struct hunt *hunt, uid_t author)
{
	const char *symfs = hunt->search->symfs;

	if (!hunt->link)
		return;
	if (symfs) {
		try_link_below(hunt, symfs);
		try_path(hunt, "%s/%s", symfs, hunt->link);
	}
	hunt->author = author;
	try_link_below(hunt, "");
	if (!hunt->id.size)
		try_store(hunt, debug_file_key(hunt));
}

static struct sonde_error *hunt_end(struct hunt *hunt, enum sonde_error_code code, const char *what)
{
	CLEANUP(buffer_free) struct buffer trail = TAKE(hunt->trail);

	if (hunt->found->path)
		return NULL;
	TRY(buffer_check(&trail));
	return error_new(code, "cannot find %s%s (%s%s)%s%.*s%s%s", what, hunt->path,
			 hunt->id.size ? "build ID " : "no build ID", hunt->id_text,
			 hunt->unfit_bytes ? ", only " : "", (int)hunt->unfit_bytes,
			 buffer_string(&trail) + hunt->unfit_start,
			 trail.bytes.count ? "\ntried " : "", buffer_string(&trail));
}

struct sonde_error *debug_file_find_binary(const struct file_search *search,
					   const struct wanted_binary *wanted,
					   struct found_file *binary)
{
	struct hunt hunt = hunt_begin(search, wanted->path, &wanted->build_id, NEED_CODE, binary);

	if (hunt.id.size) {
		try_copies(&hunt);
		try_server(&hunt, SERVER_BINARY);
		return hunt_end(&hunt, SONDE_ERROR_NOT_FOUND, "");
	}

	if (wanted->saved)
		try_store(&hunt, *wanted->saved);
	try_symfs(&hunt);
	/* --symfs says that the files are another machine's, and nothing could show otherwise. */
	if (!search->symfs && is_file_path(hunt.path))
		try_path(&hunt, "%s", hunt.path);
	return hunt_end(&hunt, SONDE_ERROR_NOT_FOUND, "");
}

static void read_link(struct hunt *hunt, struct elf_file *binary)
{
	const struct elf_section *section = elf_file_section(binary, ".gnu_debuglink");
	struct cursor content;

	if (!section || error_discard(elf_file_read_section(binary, section, &content)))
		return;

	const char *name = cursor_string(&content);
	struct cursor crc = cursor_at(&content, ALIGN_UP(strlen(name) + 1, sizeof(uint32_t)));
	hunt->link_crc = cursor_u32(&crc);
	hunt->link = crc.failed || !*name ? NULL : name;
}

struct sonde_error *debug_file_find(const struct file_search *search, int binary_fd,
				    const char *path, enum debug_content content,
				    struct found_file *debug)
{
	CLEANUP(elf_file_closep) struct elf_file *binary = NULL;

	TRY(elf_file_from_fd(binary_fd, path, &binary));

	struct hunt hunt = hunt_begin(search, path, &binary->build_id,
				      content == DEBUG_DWARF ? NEED_DWARF : NEED_SYMBOLS, debug);
	if (!check_content(binary, hunt.need)) {
		int fd = fcntl(binary_fd, F_DUPFD_CLOEXEC, 0);

		if (fd < 0)
			return error_os(errno, "cannot read %s", path);
		accept_file(&hunt, fd, path);
		return hunt_end(&hunt, SONDE_ERROR_NOT_FOUND, "");
	}
	read_link(&hunt, binary);
	if (hunt.id.size) {
		try_copies(&hunt);
		/*
		 * Stripped and rebuilt binaries are common, but an unfit debug file is a surprise.
		 */
		hunt.saw_unfit = false;
		try_debug_files_by_id(&hunt);
	}
	try_link(&hunt, binary->status.st_uid);
	try_server(&hunt, SERVER_DEBUG_FILE);
	collect_debug_file(&hunt);
	/* Worded alike for either content, so that the two searches make one warning. */
	return hunt_end(&hunt, hunt.saw_unfit ? SONDE_ERROR_FORMAT : SONDE_ERROR_NOT_FOUND,
			"debug info for ");
}

/* A relative link starts where the file really is, which may be far from its .build-id link. */
static void try_beside(struct hunt *hunt, const char *neighbour)
{
	CLEANUP(freep) char *real = realpath(neighbour, NULL);

	if (real)
		try_path(hunt, "%.*s%s", (int)(path_last_part(real) - real), real, hunt->path);
}

struct sonde_error *debug_file_find_shared(const struct file_search *search,
					   const struct found_file *debug, const char *link,
					   const struct build_id *id, struct found_file *shared)
{
	struct hunt hunt = hunt_begin(search, link, id, NEED_ANYTHING, shared);
	struct stat status;

	try_symfs(&hunt);
	if (fstat(debug->fd, &status) < 0)
		return error_os(errno, "cannot read %s", debug->path);
	hunt.author = status.st_uid;
	if (link[0] == '/')
		try_path(&hunt, "%s", link);
	else
		try_beside(&hunt, debug->path);
	hunt.author = PATH_OWN;
	try_debug_files_by_id(&hunt);
	try_server(&hunt, SERVER_DEBUG_FILE);
	collect_debug_file(&hunt);
	TRY_WRAP(hunt_end(&hunt, SONDE_ERROR_NOT_FOUND, "its dwz file "),
		 "inlined functions of %s may be missing", debug->path);
	return NULL;
}
