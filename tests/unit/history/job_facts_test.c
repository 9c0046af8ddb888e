#include "history/job_facts.h"

#include "perfdata/record.h"
#include "support/unit.h"

static void add_job(struct meta *meta, const char *cgroup, const char *name, const char *value)
{
	struct job_label labels[] = { { JOB_LABEL_CGROUP, cgroup }, { name, value } };
	CLEANUP(buffer_free) struct buffer bytes = { 0 };
	struct meta_fact fact;

	job_fact_build(&bytes, &(struct job_fact){ cgroup, labels, ARRAY_SIZE(labels) });

	struct record record = record_from_header((const void *)bytes.bytes.items);

	assert_true(record_decode_fact(&record, &fact));
	assert_ok(meta_add_fact(meta, fact.key, fact.value));
}

TEST(a_label_is_the_latest_of_the_innermost_job_that_has_it)
{
	static const char odd[] = "a=b\\n\nid=c\\";
	CLEANUP(meta_free) struct meta meta = { 0 };
	CLEANUP(job_facts_free) struct job_facts facts = { 0 };

	add_job(&meta, "/", "id", "root");
	add_job(&meta, "/a", "id", "early");
	add_job(&meta, "/a/b", "pod", odd);
	assert_ok(job_facts_read(&facts, &meta));
	add_job(&meta, "/a", "id", "late");
	assert_ok(meta_add_fact(&meta, FACT_JOB, "id=nowhere\n=\nx"));
	assert_ok(job_facts_read(&facts, &meta));
	assert_int_equal(facts.jobs.count, 3);
	assert_string_equal(job_facts_label(&facts, "/a/b/c", "pod"), odd);
	assert_string_equal(job_facts_label(&facts, "/a/b/c", "id"), "late");
	assert_string_equal(job_facts_label(&facts, "/ab", "id"), "root");
	assert_null(job_facts_label(&facts, "/a", "pod"));
}

RUN_TESTS(cmocka_unit_test(a_label_is_the_latest_of_the_innermost_job_that_has_it))
