/*
 * The code that a recording's addresses fall in: programs, libraries, the kernel, JIT code.
 *
 * Any thread may call any of these functions. A binary loads each of its parts on first use, once,
 * and different binaries load in parallel. What cannot be found, or is not what was recorded, costs
 * one warning and yields no names. Everything returned lives as long as the set.
 */
#pragma once

#include "base/notes.h"
#include "binary/dwarf/source.h"
#include "binary/elf/elf_file.h"
#include "binary/elf/symbol.h"
#include "os/mapping_path.h"
#include "store/file_set.h"

struct binary;
struct binary_key;
struct binary_set;
struct index_map;
struct meta;

/* For one of several files that are read as one recording. Otherwise it is zeroed. */
struct binary_part {
	/* Both count from 1. JIT code belongs to one file, and the kernel's code to one boot. */
	uint32_t file, boot;
	/* The times of samples, less those on the file's own clock. */
	uint64_t clock_offset_ns;
	/* The facts that may name its JIT code, among those of the options' @names. */
	size_t first_fact, end_fact;
};

/* What these point to must outlive the set. All may be left zero. */
struct binary_options {
	const char *symfs;
	/* Tried before the usual places. */
	const char *vmlinux;
	struct store *store;
	struct notes *notes;

	/* The addresses come from this machine, now, and not from a file. */
	bool live;
	/* What the recording says of its machine, as uname(2) has them. */
	const char *hostname;
	const char *kernel_release;
	/* Wall-clock time of the recording's start and end, or of the file if it has no other. */
	uint64_t started_realtime_ns;
	uint64_t ended_realtime_ns;
	/* Sample times are CLOCK_MONOTONIC, as are those in jitdump files. */
	bool monotonic_times;
	/* The numbers in the store's keys, which only sonde's own recordings carry. */
	uint64_t recording_id;
	uint64_t boot_id;
	/* Set if its facts carry names. More may come between two look-ups. */
	const struct meta *names;
	/* Set if it is simpleperf's, which has names of its own kind. */
	const struct meta *simpleperf;
	/* It was made from text, so its paths lead to no files and @names are all there is. */
	bool is_imported;
	/* Its recorder has finished it, and so has seen all that its processes wrote. */
	bool is_finished;
	/* Never ask debuginfod: for work that must not wait. */
	bool offline;
	/* Collects every file that names come from, under the key at which it would be found. */
	struct file_set *files_used;
	struct binary_part part;
};

enum binary_kind {
	BINARY_ELF,
	BINARY_VDSO,
	BINARY_KERNEL,
	BINARY_MODULE,
	/* All anonymous executable memory of one process. */
	BINARY_JIT,
	/* Java methods that simpleperf has named: in a dex file, or as ART has compiled them. */
	BINARY_ART,
	/* "[vsyscall]", "[vectors]" and the like, which have no names. */
	BINARY_OTHER,
};

/* What an mmap record and the recording's table of build IDs say. Unknown fields are zero. */
struct binary_key {
	const char *path;
	struct build_id build_id;
	bool in_kernel;
	/* Tells a file from its successor at the same path when there is no build ID. */
	uint64_t inode, inode_generation;
	/* When it was mapped, on the samples' clock. */
	uint64_t time_ns;
	/* These matter only for JIT code, the vdso (@start), the kernel and its modules. */
	uint32_t pid;
	uint64_t start, size_bytes, offset;
	/* Those of the part that it is mapped in, which must outlive the set. Null for the set's.
	 */
	const struct binary_options *options;
};

MUST_CHECK struct sonde_error *binary_set_new(const struct binary_options *options,
					      struct binary_set **set);
void binary_set_free(struct binary_set *set);
DEFINE_CLEANUP(struct binary_set, binary_set_free)

/* Loads the symbols of every binary, sampled or not. Nothing may be added meanwhile. */
void binary_set_load_all(struct binary_set *set);

/*
 * The one binary for @key. Does no I/O. Pass every executable mapping: that of a "jit-PID.dump"
 * is how a process announces its jitdump.
 */
MUST_CHECK struct sonde_error *binary_set_get(struct binary_set *set, const struct binary_key *key,
					      struct binary **binary);

/*
 * perf knows a library in an APK only by its offset there. If @path and @offset are those of one,
 * this appends its own path to @library_path, and makes @offset one in the library.
 */
void binary_set_look_into_apk(struct binary_set *set, const char *path, uint64_t *offset,
			      struct buffer *library_path);

/*
 * What a mapping of @parent is to process @child_pid, which inherited it at @time_ns. Only JIT code
 * differs: from then on, each process puts code of its own there.
 */
MUST_CHECK struct sonde_error *binary_fork(struct binary *parent, uint32_t child_pid,
					   uint64_t time_ns, struct binary **child);

/*
 * Forgets the JIT code of all processes but those in @kept, and appends their PIDs to @forgotten.
 * Nothing may use it afterwards. What others have inherited stays, as does code with a jitdump.
 */
MUST_CHECK struct sonde_error *
binary_set_forget_jit(struct binary_set *set, const struct index_map *kept, u32_vec *forgotten);

const struct binary_options *binary_get_options(const struct binary *binary);
enum binary_kind binary_get_kind(const struct binary *binary);
/* Dense, in the order of first sight, for tables that others keep beside the set. */
uint32_t binary_index(const struct binary *binary);
/* As recorded, less any " (deleted)"; "[kernel.kallsyms]"; "/tmp/perf-PID.map". */
const char *binary_path(const struct binary *binary);
/* As perf has it: "libc.so.6", "[kernel.kallsyms]", "[ext4]", "[vdso]", "[JIT] tid 42". */
const char *binary_name(const struct binary *binary);
/* As recorded, so it may be unknown. */
const struct build_id *binary_build_id(const struct binary *binary);

/* For JIT code: its process, and null or the JIT code that this was inherited from. */
uint32_t binary_jit_pid(const struct binary *binary);
struct binary *binary_jit_parent(struct binary *binary);

/* The file with the code, or null. */
struct elf_file *binary_code_file(struct binary *binary);
/* Why there is no such file, or null if that is no failure. */
const char *binary_code_failure(struct binary *binary);
/* A time by which the code file had been built, or 0 if none is known. */
uint64_t binary_built_realtime_ns(struct binary *binary);
/* Whether no table of all its functions was found. For JIT code, whether no name was. */
bool binary_is_stripped(struct binary *binary);
/* The file with the debug info, which may be the code file, or null. Addresses are the same. */
struct elf_file *binary_debug_file(struct binary *binary);

/* As source_open(), for the binary's own addresses. Yields null if there is no file. */
MUST_CHECK struct sonde_error *binary_open_source(struct binary *binary, enum source_detail detail,
						  unsigned int jobs, struct source **source);

/* Loads the symbols now, for a caller that has threads to spare. */
void binary_load_symbols(struct binary *binary);

/*
 * Turns @ip, in a mapping at @map_start of the file from @map_offset, into the binary's own
 * address: the one in its ELF file, or else in kallsyms or the JIT map. If neither the file nor the
 * recording says how, it yields the file offset and returns false. Needs no symbols, but for the
 * kernel and its modules.
 */
bool binary_address(struct binary *binary, uint64_t ip, uint64_t map_start, uint64_t map_offset,
		    uint64_t *address);

/*
 * The symbol that holds @address, or null. Equal symbols have equal pointers. @time_ns, a sample's
 * time, matters only if binary_changes_over_time().
 */
const struct symbol *binary_find_symbol(struct binary *binary, uint64_t address, uint64_t time_ns);

/*
 * Appends the name that views show: demangled, with parameters if the binary has an overload, and
 * as "helper [a.c]" if it is private and another file has a function of that name.
 */
void binary_name_symbol(struct binary *binary, const struct symbol *symbol, struct buffer *shown);
/* The same for the function of a source frame. */
void binary_name_inlined(struct binary *binary, const struct source_frame *frame,
			 struct buffer *shown);
/*
 * Makes such a function count as an overload or a namesake in the names that are made from now on.
 * @symbol is the function's own, or null if it was inlined.
 */
void binary_note_source(struct binary *binary, const struct symbol *symbol,
			const struct source_frame *frame);
/* The length of such a name without its file. */
size_t binary_length_without_file(const char *shown);

/*
 * Of the functions that @folded stands for, the one that is called just before @return_address in
 * @caller. It is @folded itself if neither debug info nor a PLT stub says.
 */
const struct symbol *binary_choose_twin(const struct symbol *folded, struct binary *caller,
					uint64_t return_address);

/* Whether @ip was in different code at different times. Loads only JIT code's symbols. */
bool binary_changes_over_time(struct binary *binary, uint64_t ip);

/*
 * Appends, in order of address, the functions called @name: mangled or not, with or without
 * parameters, by any alias. A null @name stands for every function.
 */
MUST_CHECK struct sonde_error *binary_list_functions(struct binary *binary, const char *name,
						     symbol_vec *functions);

/* The machine code of @symbol, from the file or the jitdump; a failed cursor if there is none. */
struct cursor binary_symbol_code(struct binary *binary, const struct symbol *symbol);

enum code_state {
	CODE_NATIVE,
	CODE_THUMB,
	/* Constants among the instructions. */
	CODE_DATA,
};

/* What ARM and RISC-V mapping symbols say is at @address, and up to where. */
enum code_state binary_code_state(struct binary *binary, uint64_t address, uint64_t *end);
