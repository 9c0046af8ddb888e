/* What the parts of a binary share. Nothing outside this folder includes it. */
#pragma once

#include <stdatomic.h>

#include "base/parallel.h"
#include "binary/binary.h"
#include "binary/elf/elf_symbols.h"
#include "binary/elf/frame_index.h"
#include "binary/jit/jit_table.h"
#include "binary/kernel/kallsyms.h"

/* Guards a part that is loaded on first use and never changes afterwards. */
struct once {
	atomic_bool done;
	pthread_mutex_t lock;
};

#define ONCE_INIT                                 \
	{                                         \
		.lock = PTHREAD_MUTEX_INITIALIZER \
	}

typedef struct sonde_error *part_loader(struct binary *binary);

/* Runs @load unless it has run. Its failure becomes a warning. */
void binary_load_once(struct binary *binary, struct once *once, part_loader *load);

DEFINE_MAP(unnamed_map, uint64_t, const struct symbol *, hash_u64, equal_u64)

/* All of it is under the binary's lock, since a live process's keeps growing. */
struct jit_source {
	struct jit_table table;
	const char *dump_path;
	struct binary *parent;
	uint64_t fork_time_ns;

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

	struct once frames_once;
	struct frame_index frames[FRAME_TABLE_COUNT];

	struct once symbols_once;
	struct symbol_harvest symbols;
	/* Other files that names point into. */
	struct elf_file *symbol_file, *mini_debug_info;
	/* That has had a warning of its own. */
	bool has_unfit_debug_file;
	struct kallsyms kallsyms;
	/* For kernel code: its address when it ran, less its address in the symbols. */
	uint64_t slide, kallsyms_slide;

	struct jit_source jit;

	/* For what grows with use. */
	pthread_mutex_t lock;
	struct unnamed_map unnamed;
	struct recorded_names recorded;
	struct arena arena;
};

/* Those whose warnings are held back. */
struct missing_binaries {
	bool is_held;
	pthread_mutex_t lock;
	VEC(struct binary *) binaries;
};

/* missing.c: warns of @binary's code_failure, now or later. */
#define MISSING_DETAIL \
	"the recording has its function names, but lines and inlined functions are left out"
void missing_note(struct binary *binary);

/* binary_set.c */
struct missing_binaries *binary_set_missing(struct binary_set *set);
struct file_search *binary_file_search(const struct binary *binary);
/* Null if the recording does not map it. */
struct binary *binary_get_kernel(const struct binary *binary);

/* binary.c */
void binary_release(struct binary *binary);

/* locate.c: which file holds the code that ran. */
MUST_CHECK struct sonde_error *locate_file(struct binary *binary);
MUST_CHECK struct sonde_error *locate_vdso(struct binary *binary);
/* Sets the code file to a copy of the recorded build, of which @path is the likeliest place. */
MUST_CHECK struct sonde_error *locate_build(struct binary *binary, const char *path, bool offline);
/* The key under which a copy of the code file is looked for. */
struct store_key locate_store_key(const struct binary *binary);
/* Whether the recording says that it was made under this machine's name and kernel release. */
bool recorded_on_this_machine(const struct binary_options *options);
/* Whether it gives some other machine's name. */
bool recorded_elsewhere(const struct binary_options *options);

/* recorded_names.c */
bool recorded_names_exist(struct binary *binary);
bool recorded_names_address(struct binary *binary, uint64_t offset, uint64_t *address);
const struct symbol *recorded_names_find(struct binary *binary, uint64_t address);
MUST_CHECK struct sonde_error *recorded_names_list(struct binary *binary, const char *name,
						   symbol_vec *functions);
/* Yields the lines of the binary's next fact. The caller holds its lock. */
bool recorded_names_next(struct binary *binary, struct buffer *lines);

/* elf_names.c */
#define UNNAMED_FORMAT "%s+0x%" PRIx64
MUST_CHECK struct sonde_error *elf_names_load(struct binary *binary);
const struct symbol *elf_names_find(struct binary *binary, uint64_t address);

/* kernel.c: each loads both the code file, if there is one, and the symbols. */
MUST_CHECK struct sonde_error *kernel_load(struct binary *kernel);
MUST_CHECK struct sonde_error *kernel_load_module(struct binary *module);

/* jit.c */
MUST_CHECK struct sonde_error *jit_load(struct binary *binary);
const struct symbol *jit_find(struct binary *binary, uint64_t address, uint64_t time_ns);
MUST_CHECK struct sonde_error *jit_list(struct binary *binary, const char *name,
					symbol_vec *functions);
