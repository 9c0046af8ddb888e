/* From a Method in the JVM's memory to its name, its source file, its lines and its bytecode. */
#pragma once

#include "runtime/hotspot/jvm.h"

/* Another method at the same address differs in these. */
struct method_identity {
	uint64_t constant_part, pool, class_name;
	/* Of the names of the class and of the method. */
	uint64_t hash;
};

struct java_method {
	/* Where the process has the bytecode. A native method has none. */
	uint64_t code_address;
	/* Its offsets are bytecode indexes. */
	struct cursor code;

	struct method_identity identity;
	struct tenancy tenancy;
	struct buffer name, file;
	VEC(uint8_t) constant_part;
	struct cursor lines;
	/* From a bytecode index, and whether that is an estimate, to a frame's number. */
	struct index_map numbers;
};

DEFINE_MAP(java_method_map, uint64_t, struct java_method *, hash_u64, equal_u64)

/* Set the first and leave the rest zeroed. */
struct java_methods {
	struct jvm *jvm;
	struct java_method_map known;
	size_t loaded_bytes;
};

/* Leaves it empty and ready. */
void java_methods_free(struct java_methods *methods);

/* Null unless a method was at @address at the time of the sample. Valid for this sample. */
struct java_method *java_methods_find(struct java_methods *methods, uint64_t address);

/* The number of the frame for that place in @method. */
uint32_t java_method_frame(struct jvm *jvm, struct java_method *method, uint32_t bci,
			   bool is_estimated);

/* The number of a marker for code that is @method's own, or that of a method inlined in it. */
uint32_t java_method_inlined_marker(struct jvm *jvm, const struct java_method *method);
