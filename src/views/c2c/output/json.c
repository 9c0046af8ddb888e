#include "format/quality_json.h"
#include "views/c2c/output/writers.h"

static const char *const count_names[C2C_COUNTS] = {
	[C2C_SAMPLES] = "samples",
	[C2C_LOADS] = "loads",
	[C2C_STORES] = "stores",
	[C2C_LOCKED] = "locked",
	[C2C_FILL_BUFFER] = "fill_buffer_hits",
	[C2C_L1] = "l1_hits",
	[C2C_L2] = "l2_hits",
	[C2C_LAST_LEVEL] = "llc_hits",
	[C2C_LOCAL_HITM] = "local_hitm",
	[C2C_REMOTE_CACHE] = "remote_hits",
	[C2C_REMOTE_HITM] = "remote_hitm",
	[C2C_LOCAL_RAM] = "local_ram",
	[C2C_REMOTE_RAM] = "remote_ram",
	[C2C_OTHER_LOADS] = "other_loads",
	[C2C_LOCAL_PEER] = "local_peer",
	[C2C_REMOTE_PEER] = "remote_peer",
	[C2C_STORE_L1_HIT] = "store_l1_hits",
	[C2C_STORE_L1_MISS] = "store_l1_misses",
	[C2C_OTHER_STORES] = "other_stores",
};

static void write_counts(struct json *json, const struct c2c_counts *counts)
{
	static const char *const transfers[TRANSFER_KINDS] = { "local_hitm", "remote_hitm",
							       "local_peer", "remote_peer",
							       "other" };

	for (enum c2c_count count = 0; count < C2C_COUNTS; count++)
		json_u64(json, count_names[count], counts->of[count]);
	json_begin_object(json, "mean_cycles");
	for (enum c2c_transfer transfer = 0; transfer < TRANSFER_KINDS; transfer++)
		if (counts->latencies[transfer].loads)
			json_u64(json, transfers[transfer],
				 c2c_mean_cycles(counts->latencies[transfer]));
	json_end_object(json);
}

static void write_numbers(struct json *json, const char *key, const u32_vec *numbers)
{
	json_begin_array(json, key);
	vec_for_each (number, numbers)
		json_u64(json, NULL, *number);
	json_end_array(json);
}

static void write_row(struct json *json, const struct c2c_row *row)
{
	json_begin_object(json, NULL);
	json_u64(json, "offset", row->offset);
	if (row->variable) {
		json_string(json, "data_sym", row->variable);
		json_u64(json, "data_offset", row->variable_offset);
	}
	if (row->function) {
		json_address(json, "ip", row->ip);
		json_string(json, "sym", row->function);
	}
	if (row->dso)
		json_string(json, "dso", row->dso);
	if (row->file) {
		json_string(json, "file", row->file);
		json_u64(json, "line", row->line);
	}
	write_numbers(json, "cpus", &row->cpus);
	write_numbers(json, "nodes", &row->nodes);
	write_counts(json, &row->counts);
	json_begin_array(json, "threads");
	vec_for_each (thread, &row->threads) {
		json_begin_object(json, NULL);
		json_i64(json, "pid", thread->pid);
		json_i64(json, "tid", thread->tid);
		json_string(json, "comm", thread->comm);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void write_line(struct json *json, const struct c2c_line *line)
{
	json_begin_object(json, NULL);
	json_address(json, "address", line->address);
	json_string(json, "data_dso", line->dso);
	json_u64(json, "contended", line->contended);
	json_string(json, "sharing", sharing_name(line->sharing.kind));
	json_bool(json, "sharing_is_guess", line->sharing.is_guess);
	json_u64(json, "false_sharing_loads", line->sharing.false_loads);
	json_u64(json, "true_sharing_loads", line->sharing.true_loads);
	write_counts(json, &line->counts);
	json_begin_array(json, "rows");
	vec_for_each (row, &line->rows)
		write_row(json, row);
	json_end_array(json);
	json_end_object(json);
}

void c2c_write_json(const struct c2c_report *report, FILE *stream)
{
	const struct c2c *c2c = report->c2c;
	struct json json = json_begin_document(stream);

	json_u64(&json, "line_bytes", c2c->line_bytes);
	json_begin_object(&json, "total");
	json_u64(&json, "contended", c2c->contended);
	json_u64(&json, "contended_lines", c2c->lines.count + c2c->omitted_lines);
	json_u64(&json, "other_operations", c2c->other_operations);
	json_u64(&json, "without_address", c2c->without_address);
	write_counts(&json, &c2c->total);
	json_end_object(&json);
	if (!report->totals_only) {
		json_begin_array(&json, "lines");
		vec_for_each (line, &c2c->lines)
			write_line(&json, line);
		json_end_array(&json);
	}
	quality_write_json(&json, &c2c->quality);
	json_end_object(&json);
}
