#include "views/waits/output/writers.h"

void weighed_stacks_write_json(struct json *json, const char *key,
			       const struct weighed_stacks *stacks, const char *count_key)
{
	json_begin_array(json, key);
	vec_for_each (stack, &stacks->list) {
		json_begin_object(json, NULL);
		json_begin_array(json, "frames");
		for (size_t i = stack->function_count; i-- > 0;)
			json_string(json, NULL, stack->functions[i]);
		json_end_array(json);
		json_u64(json, count_key, stack->count);
		if (stack->total_ns)
			json_u64(json, "total_ns", stack->total_ns);
		json_bool(json, "estimated", stack->is_estimate);
		json_end_object(json);
	}
	json_end_array(json);
}

void wait_table_write_json(struct json *json, const struct wait_table *table)
{
	json_begin_array(json, "waits");
	vec_for_each (row, &table->rows) {
		json_begin_object(json, NULL);
		json_string(json, table->label, row->name);
		json_u64(json, "waits", row->totals.waits);
		json_u64(json, "estimated_waits", row->borrowed_waits);
		json_u64(json, "total_ns", row->totals.total_ns);
		json_u64(json, "max_ns", row->totals.max_ns);
		weighed_stacks_write_json(json, "call_sites", &row->sites, "waits");
		weighed_stacks_write_json(json, "released_by", &row->releasers, "waits");
		json_end_object(json);
	}
	json_end_array(json);
	json_u64(json, "unknown_waits", table->unknown.waits);
	json_u64(json, "unknown_waits_ns", table->unknown.total_ns);
}
