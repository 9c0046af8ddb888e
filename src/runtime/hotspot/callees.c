#include "runtime/hotspot/callees.h"

enum {
	/* Over all the classes that a method may be inherited from. */
	MAX_SEARCHED_METHODS = 1024
};

static uint64_t find_slot(const struct jvm *jvm, uint64_t pool, uint16_t index)
{
	return pool + jvm->layout.fields[POOL_BYTES] + index * sizeof(uint64_t);
}

/* A slot of a constant pool that refers to others holds two indexes. */
static uint16_t read_index(struct jvm *jvm, uint64_t slot, unsigned int place)
{
	return snapshot_u16(&jvm->snapshot, slot + place * sizeof(uint16_t));
}

static uint64_t read_item(struct jvm *jvm, uint64_t list, uint32_t index)
{
	return snapshot_u64(&jvm->snapshot,
			    list + jvm->layout.fields[LIST_ITEMS] + index * sizeof(uint64_t));
}

/* The slot of the pool's Methodref, or 0 if no call has gone through it yet. */
static uint64_t find_reference(struct jvm *jvm, uint64_t pool, uint16_t cache_index)
{
	const uint64_t *at = jvm->layout.fields;
	bool is_apart = jvm->layout.has[CACHE_CALLS];
	uint64_t cache = snapshot_u64(&jvm->snapshot, pool + at[POOL_CACHE]);
	uint64_t calls =
		is_apart ? snapshot_u64(&jvm->snapshot, cache + at[CACHE_CALLS]) + at[LIST_ITEMS]
			 : cache + at[CACHE_BYTES];
	uint64_t entry = calls + cache_index * at[CALL_BYTES] + at[CALL_POOL_INDEX];

	/* Behind the index are the opcodes that the entry has been resolved for. */
	if (!read_index(jvm, entry, is_apart ? 3 : 1))
		return 0;
	return find_slot(jvm, pool, read_index(jvm, entry, 0));
}

/* Equal symbols are one, so their addresses are compared. */
static uint64_t read_symbol(struct jvm *jvm, uint64_t pool, uint64_t index_address)
{
	return snapshot_u64(&jvm->snapshot,
			    find_slot(jvm, pool, read_index(jvm, index_address, 0)));
}

static uint64_t find_method(struct jvm *jvm, uint64_t class, uint64_t name, uint64_t signature)
{
	struct snapshot *snapshot = &jvm->snapshot;
	const uint64_t *at = jvm->layout.fields;

	for (size_t searched = 0; class && searched++ < MAX_SEARCHED_METHODS;
	     class = snapshot_u64(snapshot, class + at[CLASS_SUPER])) {
		uint64_t methods = snapshot_u64(snapshot, class + at[CLASS_METHODS]);
		uint32_t count = snapshot_u32(snapshot, methods + at[LIST_LENGTH]);

		for (uint32_t i = 0; i < count && searched++ < MAX_SEARCHED_METHODS; i++) {
			uint64_t method = read_item(jvm, methods, i);
			uint64_t constant =
				snapshot_u64(snapshot, method + at[METHOD_CONSTANT_PART]);
			uint64_t pool = snapshot_u64(snapshot, constant + at[METHOD_POOL]);

			if (read_symbol(jvm, pool, constant + at[METHOD_NAME_INDEX]) == name &&
			    read_symbol(jvm, pool, constant + at[METHOD_SIGNATURE_INDEX]) ==
				    signature)
				return method;
		}
	}
	return 0;
}

bool callee_find(struct jvm *jvm, const struct java_method *caller, const struct bytecode *call,
		 uint64_t *callee)
{
	struct snapshot *snapshot = jvm_snapshot(jvm);
	const uint64_t *at = jvm->layout.fields;
	uint64_t pool = caller->identity.pool;

	*callee = 0;
	if (call->call == CALL_DYNAMIC)
		return false;

	uint64_t reference = find_reference(jvm, pool, call->cache_index);

	if (!reference)
		return !snapshot->memory.errnum;

	uint64_t class_slot = find_slot(jvm, pool, read_index(jvm, reference, 0));
	uint64_t name_and_type = find_slot(jvm, pool, read_index(jvm, reference, 1));
	uint64_t class = read_item(jvm, snapshot_u64(snapshot, pool + at[POOL_CLASSES]),
				   read_index(jvm, class_slot, 0));

	if (call->call == CALL_VIRTUAL && snapshot_u64(snapshot, class + at[CLASS_SUBCLASS]))
		return false;
	*callee = find_method(jvm, class, read_symbol(jvm, pool, name_and_type),
			      read_symbol(jvm, pool, name_and_type + sizeof(uint16_t)));
	return *callee && !snapshot->memory.errnum;
}
