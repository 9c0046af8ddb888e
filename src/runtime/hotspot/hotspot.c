/*
 * HotSpot, the JVM of OpenJDK. Its frames are on the native stack, so a copy of that can be read
 * late. Only the code and the methods that it refers to are read from the process.
 */
#include "runtime/hotspot/walk.h"

enum {
	/* When the copies of code and methods come to this, they are dropped and read afresh. */
	MAX_LOADED_BYTES = 64 << 20
};

struct hotspot_reader {
	struct runtime_reader reader;
	struct jvm jvm;
	struct java_methods methods;
	struct code_blobs blobs;
	struct java_walker walker;
};

static void hotspot_close(struct runtime_reader *reader)
{
	struct hotspot_reader *hotspot = container_of(reader, struct hotspot_reader, reader);

	java_walker_free(&hotspot->walker);
	code_blobs_free(&hotspot->blobs);
	java_methods_free(&hotspot->methods);
	jvm_free(&hotspot->jvm);
}

static struct sonde_error *prepare(struct hotspot_reader *hotspot, const struct arch *arch)
{
	struct jvm *jvm = &hotspot->jvm;

	hotspot->methods = (struct java_methods){ jvm };
	hotspot->blobs = (struct code_blobs){ jvm, &hotspot->methods };
	hotspot->walker = (struct java_walker){ jvm, &hotspot->methods, &hotspot->blobs };
	return jvm_learn(jvm, &hotspot->reader, arch);
}

static struct sonde_error *hotspot_read(struct runtime_reader *reader,
					const struct sampled_thread *thread,
					struct managed_stack *stack)
{
	struct hotspot_reader *hotspot = container_of(reader, struct hotspot_reader, reader);
	struct jvm *jvm = &hotspot->jvm;

	if (!jvm->version)
		TRY(prepare(hotspot, thread->arch));
	if (!jvm->version)
		return NULL;
	if (hotspot->methods.loaded_bytes + hotspot->blobs.loaded_bytes > MAX_LOADED_BYTES) {
		code_blobs_free(&hotspot->blobs);
		java_methods_free(&hotspot->methods);
	}
	jvm_begin_sample(jvm, thread);
	java_walk(&hotspot->walker, thread, stack);
	if (stack->steps.count) {
		stack->head.machinery = jvm->library;
		stack->head.generated = jvm->code_cache;
	}
	return TAKE(jvm->error);
}

const struct runtime runtime_hotspot = {
	.name = "Java",
	.signatures = { "gHotSpotVMStructs" },
	.reader_bytes = sizeof(struct hotspot_reader),
	.read = hotspot_read,
	.close = hotspot_close,
	.patience_ms = 20,
};
