/* From the address of some data to the variable and the file that it is in. */
#pragma once

#include "replay/site.h"

struct data_site {
	/* A binary, a mapped file, "[heap]" or the like. Null if nothing is known to be there. */
	const char *dso;
	/* Null for memory that is no named variable. */
	const struct symbol *symbol;
	/* Within @symbol. */
	uint64_t offset;
};

struct data_site data_site_locate(const struct replay *replay, const struct task *task,
				  uint64_t address);

/* The same for every process that can reach the byte, and different for different bytes. */
struct data_identity {
	uint64_t memory;
	uint64_t offset;
};

struct data_identity data_identify(const struct task *task, uint64_t address);
