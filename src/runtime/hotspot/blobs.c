#include "runtime/hotspot/blobs.h"

#include "base/text.h"
#include "runtime/hotspot/origin.h"

enum {
	/*
	 * In a heap's map, any other byte says how far to go back towards the start of the block.
	 */
	FREE_SEGMENT = 0xff,
	MAX_HOPS = 4096,
	MAX_STUB_FRAME_WORDS = 4096,
	NAME_BYTES = 64,
};

/* Another blob at the same address differs in these. */
struct blob_identity {
	uint64_t name;
	uint32_t size_bytes, compile_id;
};

DEFINE_MAP(site_map, uint64_t, struct code_site, hash_u64, equal_u64)

struct code_blob {
	uint64_t address;
	struct blob_identity identity;
	struct tenancy tenancy;
	enum site_kind kind;
	uint32_t stub_frame_bytes;
	/* Empty for a stub. The flow is worked out when it is first needed. */
	struct nmethod nmethod;
	struct flow flow;
	struct site_map returns, leaves;
};

static void code_blob_free(struct code_blob *blob)
{
	if (!blob)
		return;
	nmethod_free(&blob->nmethod);
	flow_free(&blob->flow);
	site_map_free(&blob->returns);
	site_map_free(&blob->leaves);
	free(blob);
}
DEFINE_CLEANUP(struct code_blob, code_blob_free)

void code_blobs_free(struct code_blobs *blobs)
{
	vec_for_each (blob, &blobs->known)
		code_blob_free(*blob);
	vec_free(&blobs->known);
	vec_free(&blobs->numbers);
	blobs->loaded_bytes = 0;
}

static uint64_t end_of(const struct code_blob *blob)
{
	return blob->address + blob->identity.size_bytes;
}

static const struct code_heap *find_heap(const struct code_blobs *blobs, uint64_t pc)
{
	for (size_t i = 0; i < blobs->heap_count; i++)
		if (pc >= blobs->heaps[i].start && pc < blobs->heaps[i].end)
			return &blobs->heaps[i];
	return NULL;
}

/* The address of the blob in the block around @pc, or 0. */
static uint64_t locate(struct code_blobs *blobs, uint64_t pc)
{
	struct jvm *jvm = blobs->jvm;

	/* Heaps grow. */
	if (!find_heap(blobs, pc) && blobs->heaps_read_ns != jvm->round_ns) {
		blobs->heap_count = hotspot_read_heaps(&jvm->layout, blobs->heaps);
		blobs->heaps_read_ns = jvm->round_ns;
	}

	const struct code_heap *heap = find_heap(blobs, pc);
	struct snapshot *snapshot = jvm_snapshot(jvm);

	if (!heap)
		return 0;

	uint64_t segment = (pc - heap->start) >> heap->segment_shift;

	for (size_t i = 0; i < MAX_HOPS; i++) {
		uint8_t hop = snapshot_u8(snapshot, heap->map + segment);

		if (snapshot->memory.errnum || hop == FREE_SEGMENT || hop > segment)
			break;
		if (!hop)
			return heap->start + (segment << heap->segment_shift) +
			       jvm->layout.fields[BLOCK_BYTES];
		segment -= hop;
	}
	return 0;
}

/* False if the block is free. Where a compiled method has its number, a stub has code. */
static bool identify(struct jvm *jvm, uint64_t address, bool is_compiled,
		     struct blob_identity *identity)
{
	struct snapshot *snapshot = jvm_snapshot(jvm);
	const uint64_t *at = jvm->layout.fields;

	*identity = (struct blob_identity){
		snapshot_u64(snapshot, address + at[BLOB_NAME]),
		snapshot_u32(snapshot, address + at[BLOB_SIZE]),
		is_compiled ? snapshot_u32(snapshot, address + at[NMETHOD_COMPILE_ID]) : 0,
	};
	return snapshot_u8(snapshot, address - at[BLOCK_BYTES] + at[BLOCK_IS_USED]);
}

static enum site_kind kind_by_name(const char *name)
{
	if (equal_string(name, "nmethod") || equal_string(name, "native nmethod"))
		return SITE_COMPILED;
	if (text_starts_with(name, "I2C/C2I"))
		return SITE_ADAPTER;
	if (equal_string(name, "vtable chunks") || equal_string(name, "MethodHandles adapters") ||
	    equal_string(name, "InlineCacheBuffer"))
		return SITE_FRAMELESS;
	if (strcasestr(name, "upcall"))
		return SITE_UPCALL;
	return strcasestr(name, "continuation") ? SITE_RETURN_BARRIER : SITE_STUB;
}

static bool load(struct jvm *jvm, struct code_blob *blob)
{
	struct memory memory = { jvm->layout.pid };
	char name[NAME_BYTES];

	if (!identify(jvm, blob->address, false, &blob->identity))
		return false;
	memory_string(&memory, blob->identity.name, name, sizeof(name));
	blob->kind = kind_by_name(name);
	if (blob->kind == SITE_COMPILED)
		return identify(jvm, blob->address, true, &blob->identity) &&
		       nmethod_load(jvm, blob->address, blob->identity.size_bytes, &blob->nmethod);

	uint32_t frame_words =
		snapshot_u32(&jvm->snapshot, blob->address + jvm->layout.fields[BLOB_FRAME_WORDS]);

	if (frame_words <= MAX_STUB_FRAME_WORDS)
		blob->stub_frame_bytes = frame_words * sizeof(uint64_t);
	return !memory.errnum;
}

/* Of the first blob that ends past @address. */
static size_t find_index(const struct code_blobs *blobs, uint64_t address)
{
	return PARTITION_POINT(i, blobs->known.count, end_of(blobs->known.items[i]) <= address);
}

/* Loads the blob that is now at @pc, in place of any that it overlaps. Null if there is none. */
static struct code_blob *add_blob(struct code_blobs *blobs, uint64_t pc)
{
	struct jvm *jvm = blobs->jvm;
	uint64_t address = locate(blobs, pc);
	struct blob_identity identity;

	if (!address || !identify(jvm, address, false, &identity) || pc < address ||
	    pc >= address + identity.size_bytes)
		return NULL;

	CLEANUP(code_blob_freep) struct code_blob *blob = calloc(1, sizeof(*blob));

	if (!jvm_succeeds(jvm, blob ? vec_reserve(&blobs->known, 1) : error_no_memory()) || !blob)
		return NULL;
	blob->address = address;
	if (!load(jvm, blob))
		return NULL;

	size_t first = find_index(blobs, address), past = first;

	while (past < blobs->known.count && blobs->known.items[past]->address < end_of(blob))
		past++;
	if (!tenancy_begin(&blob->tenancy, jvm, past > first))
		return NULL;
	for (size_t i = first; i < past; i++)
		code_blob_free(blobs->known.items[i]);
	/* The room is reserved. */
	error_discard(vec_splice(&blobs->known, first, past - first, &blob, 1));
	blobs->loaded_bytes += sizeof(*blob) + blob->nmethod.bytes.count;
	return TAKE(blob);
}

static bool is_current(struct jvm *jvm, const struct code_blob *blob)
{
	struct blob_identity now;

	return identify(jvm, blob->address, blob->kind == SITE_COMPILED, &now) &&
	       memcmp(&now, &blob->identity, sizeof(now)) == 0;
}

static struct site_map *sites_of(struct code_blob *blob, bool is_return)
{
	return is_return ? &blob->returns : &blob->leaves;
}

/* An address that is new to a blob is a reason to look again. */
static bool is_trusted(const struct jvm *jvm, struct code_blob *blob, uint64_t pc, bool is_return)
{
	return blob->tenancy.checked_ns == jvm->round_ns ||
	       (!tenancy_is_due(&blob->tenancy, jvm) &&
		site_map_find(sites_of(blob, is_return), pc));
}

static struct code_blob *find_blob(struct code_blobs *blobs, uint64_t pc, bool is_return)
{
	struct jvm *jvm = blobs->jvm;
	size_t index = find_index(blobs, pc);
	struct code_blob *blob = index < blobs->known.count ? blobs->known.items[index] : NULL;

	if (blob && blob->address > pc)
		blob = NULL;
	if (!blob || !is_trusted(jvm, blob, pc, is_return)) {
		if (!blob || !is_current(jvm, blob))
			blob = add_blob(blobs, pc);
		if (blob)
			tenancy_renew(&blob->tenancy, jvm);
	}
	return blob && tenancy_covers_sample(&blob->tenancy, jvm) ? blob : NULL;
}

static bool follows_call(const struct jvm *jvm, const struct code_blob *blob, uint64_t pc)
{
	struct memory memory = { jvm->layout.pid };
	uint64_t offset = pc - blob->address;
	uint8_t before[8];

	if (offset < sizeof(before))
		return false;
	if (blob->kind == SITE_COMPILED)
		memcpy(before, blob->nmethod.bytes.items + offset - sizeof(before), sizeof(before));
	else
		memory_read(&memory, pc - sizeof(before), before, sizeof(before));
	return jvm->arch->unwind->decode_call(before, 0, &(struct arch_call){ 0 });
}

static struct code_site describe_stub(const struct jvm *jvm, const struct code_blob *blob,
				      uint64_t pc, bool is_return)
{
	struct code_site site = { blob->kind, .height_bytes = blob->stub_frame_bytes };
	bool is_called = is_return && follows_call(jvm, blob, pc);

	/* The barrier is planted, and shares its blob with stubs like any other. */
	if (blob->kind == SITE_RETURN_BARRIER)
		site.kind = is_return && !is_called ? SITE_RETURN_BARRIER : SITE_STUB;
	else if (is_return && !is_called)
		site.kind = SITE_UNKNOWN;
	return site;
}

static void name_site(struct code_blobs *blobs, const struct origin_of_code *origin,
		      bool is_estimated, struct code_site *site)
{
	struct jvm *jvm = blobs->jvm;

	site->first_frame = blobs->numbers.count;
	if (!jvm_succeeds(jvm, vec_reserve(&blobs->numbers, origin->chain.count + 1)))
		return;

	uint32_t *numbers = blobs->numbers.items + site->first_frame;

	for (size_t i = origin->chain.count; i--;) {
		const struct scope *scope = &origin->chain.items[i];
		struct java_method *method = java_methods_find(blobs->methods, scope->method);

		if (method && origin->may_be_inlined && !site->frame_count)
			numbers[site->frame_count++] = java_method_inlined_marker(jvm, method);
		numbers[site->frame_count++] =
			method ? java_method_frame(jvm, method, scope->bci, is_estimated)
			       : jvm->unknown;
	}
	blobs->numbers.count += site->frame_count;
	blobs->loaded_bytes += site->frame_count * sizeof(*numbers);
}

static uint32_t find_block(struct code_blobs *blobs, struct code_blob *blob, uint32_t offset)
{
	struct flow *flow = &blob->flow;

	if (!flow->blocks.count) {
		jvm_succeeds(blobs->jvm, flow_build(flow, blobs->jvm->arch, &blob->nmethod));
		blobs->loaded_bytes += flow->blocks.capacity * sizeof(*flow->blocks.items);
	}
	return flow_find_block(flow, offset);
}

/* For an instruction that has no debug point: any in a leaf, or a call that cannot reach Java. */
static void place_instruction(struct code_blobs *blobs, struct code_blob *blob, uint32_t offset,
			      struct code_site *site, struct origin_of_code *origin)
{
	const struct nmethod *nmethod = &blob->nmethod;
	const struct debug_point *next = nmethod_next_point(nmethod, offset + 1);
	uint32_t block = find_block(blobs, blob, offset);
	struct scope_chain chain;

	if (block == NO_BLOCK)
		return;
	site->height_bytes = blob->flow.blocks.items[block].height_bytes;
	site->is_complete =
		offset >= nmethod->frame_complete && site->height_bytes >= nmethod->frame_bytes;
	if (!blobs->jvm->describes_all_code)
		origin_of_block(blobs->methods, nmethod, &blob->flow, block, origin);
	else if (next && nmethod_decode_scopes(blobs->jvm, nmethod, next->scope, &chain))
		origin->chain = chain;
	/* A prologue or an epilogue is the method's own. */
	if (!site->is_complete) {
		origin->chain.count = 1;
		origin->may_be_inlined = false;
		if (offset < nmethod->frame_complete)
			origin->chain.items[0].bci = 0;
	}
}

static struct code_site describe_compiled(struct code_blobs *blobs, struct code_blob *blob,
					  uint64_t pc, bool is_return)
{
	const struct nmethod *nmethod = &blob->nmethod;
	struct code_site site = { SITE_COMPILED, true, nmethod->frame_bytes,
				  nmethod->original_pc_slot };
	struct origin_of_code origin = { { 1, { { nmethod->method, NO_BCI } } } };
	uint64_t offset = pc - nmethod->code_address;
	const struct debug_point *point = nmethod_next_point(nmethod, offset);
	bool is_estimated = false;

	if (pc == nmethod->deopt_handlers[0] || pc == nmethod->deopt_handlers[1]) {
		site.kind = SITE_DEOPTIMISED;
	} else if (is_return && point && point->offset == offset) {
		if (!nmethod_decode_scopes(blobs->jvm, nmethod, point->scope, &origin.chain))
			return (struct code_site){ SITE_UNKNOWN };
	} else if (offset - is_return >= cursor_left(&nmethod->code) || !nmethod->frame_bytes) {
		/* The stubs behind the code pass calls on, as do the methods that link handles. */
		return (struct code_site){ is_return ? SITE_UNKNOWN : SITE_FRAMELESS };
	} else if (is_return && !follows_call(blobs->jvm, blob, pc)) {
		return (struct code_site){ SITE_UNKNOWN };
	} else {
		place_instruction(blobs, blob, offset - is_return, &site, &origin);
		is_estimated = !blobs->jvm->describes_all_code;
	}
	name_site(blobs, &origin, is_estimated, &site);
	return site;
}

static bool is_fully_named(const struct code_blobs *blobs, const struct code_site *site)
{
	for (uint32_t i = 0; i < site->frame_count; i++)
		if (blobs->numbers.items[site->first_frame + i] == blobs->jvm->unknown)
			return false;
	return true;
}

struct code_site code_blobs_find_site(struct code_blobs *blobs, uint64_t pc, bool is_return)
{
	struct jvm *jvm = blobs->jvm;
	struct code_blob *blob =
		range_holds(jvm->code_cache, pc) ? find_blob(blobs, pc, is_return) : NULL;

	if (!blob)
		return (struct code_site){ SITE_UNKNOWN };

	struct site_map *sites = sites_of(blob, is_return);
	const struct code_site *known = site_map_find(sites, pc);

	if (known)
		return *known;

	struct code_site site = blob->kind == SITE_COMPILED
					? describe_compiled(blobs, blob, pc, is_return)
					: describe_stub(jvm, blob, pc, is_return);

	if (is_fully_named(blobs, &site) && jvm_succeeds(jvm, site_map_set(sites, pc, site)))
		blobs->loaded_bytes += 2 * sizeof(struct site_map_entry);
	return site;
}
