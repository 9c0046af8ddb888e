/* Finds the Java frames in a copy of a stack. */
#pragma once

#include "runtime/hotspot/blobs.h"

/* Set the first three and leave the rest zeroed. */
struct java_walker {
	struct jvm *jvm;
	struct java_methods *methods;
	struct code_blobs *blobs;
	/* For each word of the copy: the frame that it was taken to return to, by its distance. */
	u32_vec taken;
};

void java_walker_free(struct java_walker *walker);

/* An error goes to the JVM. */
void java_walk(struct java_walker *walker, const struct sampled_thread *thread,
	       struct managed_stack *stack);
