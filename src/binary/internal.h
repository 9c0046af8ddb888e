/* What the parts of a binary share. Nothing outside this folder includes it. */
#pragma once

#include <stdatomic.h>

#include "base/parallel.h"
#include "binary/binary.h"
#include "binary/elf/elf_symbols.h"
#include "binary/elf/frame_index.h"
#include "binary/elf/overloads.h"
#include "binary/jit/jit_table.h"
#include "binary/kernel/kallsyms.h"
#include "binary/namesakes.h"
#include "os/kcore.h"

/* Guards a part that is loaded on first use and never changes afterwards. */
struct once {
	atomic_bool done;
	pthread_mutex_t lock;
};

#define ONCE_INIT                                 \
	{                                         \
		.lock = PTHREAD_MUTEX_INITIALIZER \
	}

struct meta_file;

typedef struct sonde_error *part_loader(struct binary *binary);

DEFINE_MAP(symbol_map, uint64_t, const struct symbol *, hash_u64, equal_u64)

/* All of it is under the binary's lock, since a live process's keeps growing. */
struct jit_source {
	struct jit_table table;
	const char *dump_path;
	struct binary *parent;
	uint64_t fork_time_ns;
	/* Unlike the index, it follows the order in which the binaries were made. */
	uint64_t serial;
	/* These are not in the set's arena, as JIT code can be forgotten. */
	char identity[32], path[32], name[24];
	bool is_forgotten;

	struct mapped_file dump;
	/* How much of a live process's map has been read, and how large it was then. */
	uint64_t read_bytes;
	off_t seen_bytes;
	/* The names come from the store or from --symfs, which leave nothing out. */
	bool is_whole;
	bool has_recorded;
	bool warned;
};

/* Under the binary's lock. For JIT code only @next_fact is used. */
struct recorded_names {
	size_t next_fact;
	/* In order of address. */
	VEC(struct symbol *) functions;
	uint64_t longest_bytes;
	VEC(struct elf_segment) segments;
	uint64_t built_realtime_ns;
};

/* For code that a linker may have folded. All but @is_possible is under @lock. */
struct folding {
	bool is_possible;
	pthread_mutex_t lock;
	/* By the address of a symbol that has aliases: itself, or the one that stands for twins. */
	struct symbol_map shown;
	bool has_opened_source, has_listed_definitions;
	struct source *source;
	struct intern_table definitions;
	struct arena arena;
};

/* Only the kernel has it, and its modules use that. */
struct kernel_memory {
	struct once once;
	struct kcore image;
	bool is_live;
	/* Why there is no image, or null. */
	char *failure;
};

/* See binary/ahead.h. @is_started is under the binary's lock, and the rest is then the thread's. */
struct source_ahead {
	atomic_bool was_asked;
	bool is_started;
	pthread_t thread;
	enum source_detail detail;
	unsigned int jobs;
	struct source *source;
	struct sonde_error *error;
};

struct binary {
	struct binary_set *set;
	struct binary_key key;
	enum binary_kind kind;
	uint32_t index;
	const char *name;
	/* The kernel's symbol that was at @key.offset. */
	const char *reference;

	struct once code_once;
	struct elf_file *code;
	char *code_failure;
	/* The same file, kept for finding its debug info. No file if it came from memory. */
	struct found_file found;

	struct once debug_once;
	struct elf_file *debug;
	struct source_ahead source_ahead;

	struct once frames_once;
	struct frame_index frames[FRAME_TABLE_COUNT];

	struct once symbols_once;
	struct symbol_harvest symbols;
	/* Other files that names point into. */
	struct elf_file *symbol_file, *mini_debug_info;
	/* That has had a warning of its own. */
	bool has_unfit_debug_file;
	struct kallsyms kallsyms;
	/* The running kernel has been found to be this one, and to show its addresses. */
	atomic_bool is_listing;
	/* For kernel code: its address when it ran, less its address in the symbols. */
	uint64_t slide, kallsyms_slide;
	struct kernel_memory memory;

	/* Null unless simpleperf has listed it. */
	const struct meta_file *listed;
	struct once listed_once;
	struct symbol_table listed_symbols;

	struct jit_source jit;
	struct folding folding;

	/* Once loaded, it is under @lock. */
	struct once overloads_once;
	struct overloads overloads;
	atomic_bool has_prepared_overloads, has_prepared_namesakes;

	/* For what grows with use. */
	pthread_mutex_t lock;
	struct symbol_map unnamed;
	struct recorded_names recorded;
	struct namesakes namesakes;
	struct arena arena;
};

/* Those whose warnings are held back. */
struct missing_binaries {
	bool is_held;
	pthread_mutex_t lock;
	VEC(struct binary *) binaries;
};

DEFINE_MAP(binary_map, const char *, struct binary *, hash_string, equal_string)
DEFINE_MAP(kernel_map, uint64_t, struct binary *, hash_u64, equal_u64)
DEFINE_MAP(listed_map, const char *, const struct meta_file *, hash_string, equal_string)

struct binary_set {
	struct binary_options options;
	struct file_search search;
	struct missing_binaries missing;
	atomic_uint threads_ahead;
	/* The files that simpleperf has listed, by path. */
	struct listed_map listed;

	pthread_mutex_t lock;
	VEC(struct binary *) binaries;
	struct binary_map by_identity;
	/* Those of @binaries that are forgotten. New JIT code takes their places. */
	VEC(struct binary *) spares;
	uint64_t serial;
	/* By boot. */
	struct kernel_map kernels;
	struct buffer identity;
	struct arena arena;
};

/* The files are listed from the bottom up: each calls only those before it. */

/* binary.c */
/* Runs @load unless it has run. Its failure becomes a warning. */
void binary_load_once(struct binary *binary, struct once *once, part_loader *load);
atomic_uint *binary_set_threads_ahead(struct binary_set *set);
struct file_search *binary_file_search(const struct binary *binary);
/* Null if the recording does not map it. */
struct binary *binary_get_kernel(const struct binary *binary);

/* locate.c: which file holds the code that ran. */
MUST_CHECK struct sonde_error *locate_file(struct binary *binary);
MUST_CHECK struct sonde_error *locate_vdso(struct binary *binary);
/* Sets the code file to a copy of the recorded build, of which @path is the likeliest place. */
MUST_CHECK struct sonde_error *locate_build(struct binary *binary, const char *path, bool offline);
/* As binary_set_look_into_apk(). */
void locate_in_apk(const struct binary_options *options, const char *path, uint64_t *offset,
		   struct buffer *library_path);
/* Whether the code file is the one at the recorded path, and no copy. */
bool locate_is_original(const struct binary *binary);
/* The key under which a copy of the code file is looked for. */
struct store_key locate_store_key(const struct binary *binary);
/* Whether the recording says that it was made under this machine's name and kernel release. */
bool recorded_on_this_machine(const struct binary_options *options);
/* Whether it gives some other machine's name. */
bool recorded_elsewhere(const struct binary_options *options);

/* recorded_names.c */
bool recorded_names_exist(struct binary *binary);
uint64_t recorded_names_built_realtime_ns(struct binary *binary);
bool recorded_names_address(struct binary *binary, uint64_t offset, uint64_t *address);
const struct symbol *recorded_names_find(struct binary *binary, uint64_t address);
void recorded_names_narrow(struct binary *binary, struct gap *gap);
MUST_CHECK struct sonde_error *recorded_names_list(struct binary *binary, const char *name,
						   symbol_vec *functions);
/* Yields the lines of the binary's next fact. The caller holds its lock. */
bool recorded_names_next(struct binary *binary, struct buffer *lines);

/* simpleperf_names.c */
const struct symbol_table *simpleperf_names(struct binary *binary);
/* As binary_address(), for user code whose file is missing. */
uint64_t simpleperf_names_address(const struct meta_file *file, uint64_t ip, uint64_t map_start,
				  uint64_t map_offset);
MUST_CHECK struct sonde_error *simpleperf_names_read_kallsyms(const struct meta *meta,
							      struct kallsyms *kallsyms);

/* elf_names.c */
#define UNNAMED_FORMAT "%s+0x%" PRIx64
MUST_CHECK struct sonde_error *elf_names_load(struct binary *binary);
const struct symbol *elf_names_find(struct binary *binary, uint64_t address);
void elf_names_narrow(struct binary *binary, struct gap *gap);

/* kernel.c: loading gives both the code file, if there is one, and the symbols. */
MUST_CHECK struct sonde_error *kernel_load(struct binary *kernel);
/* @kernel has been loaded, or is null if the recording does not map it. */
MUST_CHECK struct sonde_error *kernel_load_module(struct binary *module, struct binary *kernel);
/* Kernel code that is in no module, such as an entry trampoline, is mapped under its own name. */
bool kernel_is_outside_modules(const struct binary *binary);
MUST_CHECK struct sonde_error *kernel_name_whole_mapping(struct binary *binary);
/* Fails unless the recording was made on this machine, since its last boot. */
MUST_CHECK struct sonde_error *kernel_check_running(const struct binary *kernel);

/* jit.c */
struct jit_ancestor {
	/* Null if the process inherited no code. */
	struct binary *binary;
	uint64_t time_ns;
};

MUST_CHECK struct sonde_error *jit_load(struct binary *binary);
/* Looks only among the process's own names, and yields where to look next. */
const struct symbol *jit_find(struct binary *binary, uint64_t address, uint64_t time_ns,
			      struct jit_ancestor *parent);
MUST_CHECK struct sonde_error *jit_list(struct binary *binary, const char *name,
					symbol_vec *functions);

/* missing.c: warns of @binary's code_failure, now or later. */
#define MISSING_DETAIL \
	"the recording has its function names, but lines and inlined functions are left out"
void missing_note(struct binary *binary);

/* load.c */
/* As binary_open_source(), but it takes none that was opened ahead. */
MUST_CHECK struct sonde_error *binary_read_source(struct binary *binary, enum source_detail detail,
						  unsigned int jobs, struct source **source);
/* Waits for the thread that opens it, if there is one. */
void binary_drop_source_ahead(struct binary *binary);

/* shown_names.c */
bool binary_seeks_overload(const struct symbol *symbol);
void binary_index_overloads(struct binary *binary);
bool binary_has_overload(struct binary *binary, const struct symbol *symbol);
