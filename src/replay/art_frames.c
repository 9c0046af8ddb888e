#include "replay/art_frames.h"

#include "base/text.h"
#include "replay/site.h"

enum role {
	ROLE_NATIVE,
	ROLE_JAVA,
	ROLE_RUNTIME,
	/* It leads from Java to a native method, which is shown even if it is one of ART's. */
	ROLE_TRAMPOLINE,
};

static enum role role_of(const struct site *site)
{
	if (!site->binary)
		return ROLE_NATIVE;
	if (site->symbol && text_ends_with(site->symbol->name, "jni_trampoline"))
		return ROLE_TRAMPOLINE;
	if (binary_get_kind(site->binary) == BINARY_ART)
		return ROLE_JAVA;
	return equal_string(site->dso, "libart.so") || equal_string(site->dso, "libartd.so")
		       ? ROLE_RUNTIME
		       : ROLE_NATIVE;
}

/* A method that is compiled while it runs seems to be called by its interpreted self. */
static bool is_replaced(const struct site *caller, const struct site *callee)
{
	return caller->symbol && callee->symbol && callee->dso[0] == '[' && caller->dso[0] != '[' &&
	       equal_string(caller->symbol->name, callee->symbol->name);
}

void art_frames_hide(struct stack *stack, const struct task *task)
{
	struct stack_address *addresses = stack->addresses.items;
	/* Those from @settled to @kept are ART's, and go if a Java frame comes next. */
	size_t kept = 0, settled = 0;
	/* The Java frame before those, if that is what it is. */
	struct site callee = { 0 };
	enum role inner_role = ROLE_NATIVE;

	for (size_t i = 0; i < stack->addresses.count; i++) {
		struct stack_address address = addresses[i];
		struct site site = site_locate(task, &address, 0);
		enum role role = role_of(&site);

		if (role == ROLE_TRAMPOLINE && inner_role == ROLE_RUNTIME) {
			/* What the native method has called is its own work. */
			if (callee.binary)
				addresses[kept++] = addresses[i - 1];
			settled = kept;
			callee = (struct site){ 0 };
		}
		inner_role = role;
		if (role == ROLE_JAVA) {
			kept = settled;
			if (!is_replaced(&site, &callee))
				addresses[kept++] = address;
			settled = kept;
			callee = site;
		} else if (role == ROLE_NATIVE) {
			addresses[kept++] = address;
			settled = kept;
			callee = (struct site){ 0 };
		} else if (!callee.binary) {
			addresses[kept++] = address;
		}
	}
	stack->addresses.count = kept;
}
