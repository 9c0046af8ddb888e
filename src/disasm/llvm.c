#include "disasm/llvm.h"

#include <dlfcn.h>

#include "base/buffer.h"
#include "base/dynlib.h"
#include "base/parallel.h"

enum {
	OLDEST_RELEASE = 14,
	/* Well ahead of today's, since looking for a file that is not there costs microseconds. */
	NEWEST_RELEASE = 40,
	OPTION_HEXADECIMAL = 2,
	OPTION_OTHER_SYNTAX = 4,
};

/* From <llvm-c/Disassembler.h>, which never changes, so that building needs no LLVM. */
static struct {
	struct llvm_decoder *(*create)(const char *triple, const char *cpu, const char *features,
				       void *context, int tag_type, void *describe_operand,
				       void *find_symbol);
	int (*set_options)(struct llvm_decoder *decoder, uint64_t options);
	size_t (*decode)(struct llvm_decoder *decoder, const uint8_t *code, uint64_t size_bytes,
			 uint64_t address, char *text, size_t text_bytes);
	void (*dispose)(struct llvm_decoder *decoder);
} llvm;

static const char *const function_names[] = { "LLVMCreateDisasmCPUFeatures", "LLVMSetDisasmOptions",
					      "LLVMDisasmInstruction", "LLVMDisasmDispose" };

static struct dynlib library = {
	.package = "llvm",
	.feature = "disassembling",
	.names = function_names,
	.count = ARRAY_SIZE(function_names),
	.functions = &llvm,
	.lock = PTHREAD_MUTEX_INITIALIZER,
};

/* Guards the choice of library, and LLVM's list of targets. */
static pthread_mutex_t setup_lock = PTHREAD_MUTEX_INITIALIZER;

static struct sonde_error *load_file(const char *soname)
{
	library.soname = soname;
	return dynlib_load(&library);
}

/* Each release has a name of its own, whose form changed with release 18. */
static bool load_release(int release)
{
	static char soname[32];

	snprintf(soname, sizeof(soname), release >= 18 ? "libLLVM.so.%d.1" : "libLLVM-%d.so.1",
		 release);
	if (!error_discard(load_file(soname)))
		return true;
	snprintf(soname, sizeof(soname), "libLLVM-%d.so", release);
	return !error_discard(load_file(soname));
}

static struct sonde_error *load_newest(void)
{
	const char *chosen = getenv("SONDE_LLVM");

	if (library.handle)
		return NULL;
	if (chosen && *chosen)
		return load_file(chosen);
	for (int release = NEWEST_RELEASE; release >= OLDEST_RELEASE; release--)
		if (load_release(release))
			return NULL;
	return error_new(SONDE_ERROR_UNSUPPORTED,
			 "disassembling needs libLLVM, release %d or later, and none was found\n"
			 "install the package llvm, or put the library's path in SONDE_LLVM",
			 OLDEST_RELEASE);
}

void llvm_preload(void)
{
	LOCK_SCOPE(&setup_lock);

	error_discard(load_newest());
}

/* Releases before 16 cannot say which they are, and count as the oldest. */
static unsigned int loaded_release(void)
{
	void (*get_version)(unsigned int *major, unsigned int *minor, unsigned int *patch) =
		dlsym(library.handle, "LLVMGetVersion");
	unsigned int major = OLDEST_RELEASE, minor, patch;

	if (get_version)
		get_version(&major, &minor, &patch);
	return major;
}

static struct sonde_error *register_target(const char *target)
{
	static const char *const parts[] = { "TargetInfo", "TargetMC", "Disassembler" };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		char name[64];

		snprintf(name, sizeof(name), "LLVMInitialize%s%s", target, parts[i]);
		void (*initialize)(void) = dlsym(library.handle, name);
		if (!initialize)
			return error_new(SONDE_ERROR_UNSUPPORTED,
					 "%s was built without its %s disassembler\n"
					 "put the path of another libLLVM in SONDE_LLVM",
					 library.soname, target);
		initialize();
	}
	return NULL;
}

struct sonde_error *llvm_decoder_new(const struct instruction_set *set, const char *triple,
				     struct llvm_decoder **decoder)
{
	CLEANUP(buffer_free) struct buffer features = { 0 };
	LOCK_SCOPE(&setup_lock);

	TRY(load_newest());
	TRY(register_target(set->llvm_target));
	for (const struct llvm_features *known = set->llvm_features; known && known->list; known++)
		if (known->since_release <= loaded_release())
			buffer_printf(&features, "%s%s", features.bytes.count ? "," : "",
				      known->list);
	TRY(buffer_check(&features));

	*decoder = llvm.create(triple, set->llvm_cpu ?: "", buffer_string(&features), NULL, 0, NULL,
			       NULL);
	if (!*decoder)
		return error_new(SONDE_ERROR_UNSUPPORTED, "%s cannot disassemble for %s",
				 library.soname, triple);
	llvm.set_options(*decoder, OPTION_HEXADECIMAL);
	return NULL;
}

void llvm_decoder_free(struct llvm_decoder *decoder)
{
	if (decoder)
		llvm.dispose(decoder);
}

void llvm_use_other_syntax(struct llvm_decoder *decoder)
{
	/* It makes a new printer, which has none of the old one's options. */
	llvm.set_options(decoder, OPTION_OTHER_SYNTAX);
	llvm.set_options(decoder, OPTION_HEXADECIMAL);
}

size_t llvm_decode(struct llvm_decoder *decoder, const uint8_t *code, size_t size_bytes,
		   uint64_t address, char text[DECODING_TEXT_BYTES])
{
	size_t used_bytes =
		llvm.decode(decoder, code, size_bytes, address, text, DECODING_TEXT_BYTES);

	return used_bytes <= size_bytes ? used_bytes : 0;
}
