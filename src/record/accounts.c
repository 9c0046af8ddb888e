#include "record/accounts.h"

#include <inttypes.h>

#include "base/compare.h"
#include "perfdata/cpu_time.h"
#include "perfdata/phase_fact.h"

/* A shortfall below both of these is what any sampling has, and gets no samples of its own. */
#define LEAST_SHARE 0.005
#define LEAST_PERIODS 2
/* The counter also runs while a hypervisor holds the CPU. Beyond this, the excess is real work. */
#define MOST_STOLEN_SHARE 0.1

enum {
	/* So many threads that have exited keep an account of their own. */
	MOST_EXITED_ACCOUNTS = 4096
};

static struct sonde_error *find_thread(struct accounts *accounts, int32_t pid, int32_t tid,
				       struct thread_account **thread)
{
	struct account_map_entry *entry;
	bool is_new;

	TRY(account_map_insert(&accounts->threads, tid, &entry, &is_new));
	entry->value.pid = is_new || entry->value.pid == pid || tid != NO_PID ? pid : NO_PID;
	*thread = &entry->value;
	return NULL;
}

struct sonde_error *accounts_add_sample(struct accounts *accounts, const struct sample *sample)
{
	struct thread_account *thread;

	TRY(find_thread(accounts, sample->origin.pid, sample->origin.tid, &thread));
	thread->cpu = sample->origin.cpu;
	thread->sampled += sample->period;
	accounts->sampled += sample->period;
	accounts->sample_count++;
	return NULL;
}

static struct sonde_error *add_time(struct accounts *accounts, const char *text)
{
	struct thread_account *thread;
	int32_t pid, tid;
	uint64_t time_ns, later;

	if (sscanf(text, "%9" SCNd32 " %9" SCNd32 " %18" SCNu64 " %18" SCNu64, &pid, &tid, &time_ns,
		   &later) != 4)
		return error_new(SONDE_ERROR_FORMAT, "the report of a thread's time is damaged");
	TRY(find_thread(accounts, pid, tid, &thread));
	thread->time_ns += time_ns;
	thread->sampled_later = later;
	accounts->time_ns += time_ns;
	return NULL;
}

struct sonde_error *accounts_add_record(struct accounts *accounts, const struct record *record,
					bool *is_spent)
{
	struct meta_fact fact;

	*is_spent = record_decode_fact(record, &fact);
	if (!*is_spent)
		return NULL;
	if (equal_string(fact.key, FACT_THREAD_TIME))
		return add_time(accounts, fact.value);
	if (equal_string(fact.key, FACT_EVENT_COUNT)) {
		accounts->event_count += strtoull(fact.value, NULL, 10);
		return NULL;
	}
	if (equal_string(fact.key, FACT_WHOLE_COMMAND)) {
		accounts->has_command = true;
		return NULL;
	}
	if (equal_string(fact.key, FACT_ESCAPED)) {
		accounts->have_several_escaped = accounts->escaped.pid;
		sscanf(fact.value, "%9" SCNd32 " %15[^\n]", &accounts->escaped.pid,
		       accounts->escaped.name);
		return NULL;
	}
	*is_spent = false;
	accounts->was_paused |= equal_string(fact.key, FACT_PAUSED);
	if (equal_string(fact.key, FACT_USER_TIME))
		accounts->user_ns = strtoull(fact.value, NULL, 10);
	if (equal_string(fact.key, FACT_SYSTEM_TIME))
		accounts->system_ns = strtoull(fact.value, NULL, 10);
	return NULL;
}

static int compare_busiest_first(const void *left, const void *right)
{
	const struct account_map_entry *a = left, *b = right;

	return COMPARE(b->value.time_ns, a->value.time_ns);
}

struct sonde_error *accounts_prune(struct accounts *accounts, const struct live_state *live)
{
	CLEANUP(vec_free) VEC(struct account_map_entry) gone = { 0 };
	struct thread_account *any;

	map_for_each (entry, &accounts->threads)
		if ((int32_t)entry->key != NO_PID &&
		    !live_state_has_thread(live, (int32_t)entry->key))
			TRY(vec_push(&gone, *entry));
	vec_sort(&gone, compare_busiest_first);
	for (size_t i = MOST_EXITED_ACCOUNTS; i < gone.count; i++) {
		const struct thread_account *thread = &gone.items[i].value;

		account_map_remove(&accounts->threads, gone.items[i].key);
		TRY(find_thread(accounts, thread->pid, NO_PID, &any));
		any->time_ns += thread->time_ns;
		accounts->merged += thread->sampled;
	}
	return NULL;
}

/* All but the times are in the event's units. */
struct balance {
	const struct accounts *accounts;
	const struct builder *builder;
	uint64_t cpu_time_ns;
	/* How much the event counts in a nanosecond, and between two samples. */
	double rate, period;
	/* What is missing of the time that the counters saw, and the time that they did not see. */
	double unsampled, uncounted;
	/* The part of the first that is system time, where that may not be sampled. */
	double in_kernel;
	/* The samples whose time is known only as that of all threads together. */
	uint64_t pooled;
	/* For a thread that lacks more than the end of a period. */
	enum unsampled_frame reason;
	bool is_defined[UNSAMPLED_FRAME_COUNT];
};

/* Cycles in the kernel that were not even counted are taken to pass as fast as the others. */
static double find_rate(const struct accounts *accounts, const struct perf_event_attr *attr)
{
	double counted_ns = (double)accounts->time_ns;

	if (attr->type == PERF_TYPE_SOFTWARE)
		return 1;
	if (attr->exclude_kernel && accounts->user_ns)
		counted_ns *= (double)accounts->user_ns /
			      (double)(accounts->user_ns + accounts->system_ns);
	return (double)accounts->event_count / counted_ns;
}

static enum unsampled_frame find_reason(const struct balance *balance, struct losses losses)
{
	double rest = balance->unsampled - balance->in_kernel;

	if (losses.lost_samples && 2 * (double)losses.lost_samples * balance->period >= rest)
		return UNSAMPLED_LOST;
	if (losses.throttles)
		return UNSAMPLED_THROTTLED;
	if (LEAST_PERIODS * (double)balance->accounts->exits * balance->period >= rest)
		return UNSAMPLED_PART_OF_PERIOD;
	/* System time is itself estimated from ticks, and can fall short. */
	return balance->builder->attr->exclude_kernel ? UNSAMPLED_KERNEL : UNSAMPLED_MISSED_TICKS;
}

static uint64_t pooled_part(const struct thread_account *thread)
{
	return thread->time_ns ? MIN(thread->sampled_later, thread->sampled) : thread->sampled;
}

static struct balance strike_balance(const struct accounts *accounts, struct losses losses,
				     const struct builder *builder)
{
	const struct perf_event_attr *attr = builder->attr;
	uint64_t used_ns = accounts->user_ns + accounts->system_ns;
	struct balance balance = { accounts, builder, accounts->time_ns,
				   find_rate(accounts, attr) };

	if (accounts->has_command &&
	    (double)used_ns * (1 + MOST_STOLEN_SHARE) >= (double)accounts->time_ns)
		balance.cpu_time_ns = used_ns;

	uint64_t seen_ns = MIN(accounts->time_ns, balance.cpu_time_ns);
	double missing = balance.rate * (double)balance.cpu_time_ns - (double)accounts->sampled;

	balance.period = attr->freq
				 ? balance.rate * NS_PER_SECOND / (double)MAX(attr->sample_freq, 1)
				 : (double)attr->sample_period;
	/* The rate may have been lowered on the way. */
	balance.period = MAX(balance.period,
			     (double)accounts->sampled / (double)MAX(accounts->sample_count, 1));
	balance.unsampled = MAX(balance.rate * (double)seen_ns - (double)accounts->sampled, 0);
	balance.uncounted = MAX(missing - balance.unsampled, 0);
	balance.pooled = accounts->merged;
	map_for_each (entry, &accounts->threads)
		balance.pooled += pooled_part(&entry->value);
	if (attr->exclude_kernel)
		balance.in_kernel =
			MIN(balance.rate * (double)accounts->system_ns, balance.unsampled);
	balance.reason = find_reason(&balance, losses);
	return balance;
}

static void write_entry(struct balance *balance, struct origin origin, enum unsampled_frame reason,
			double period)
{
	const struct frame_definition *frame = &unsampled_frames[reason];
	uint64_t chain[] = { PERF_CONTEXT_KERNEL, frame->token };

	if (period < 1 || period > (double)INT64_MAX)
		return;
	if (!balance->is_defined[reason])
		build_frame_definition(balance->builder, frame);
	balance->is_defined[reason] = true;
	build_sample(balance->builder, &(struct sample){ .origin = origin,
							 .cpu_mode = PERF_RECORD_MISC_KERNEL,
							 .ip = frame->token,
							 .period = (uint64_t)period,
							 .call_chain = { (const uint8_t *)chain,
									 ARRAY_SIZE(chain) } });
}

static double shortfall(const struct balance *balance, const struct account_map_entry *thread)
{
	uint64_t sampled = (int32_t)thread->key == NO_PID
				   ? balance->pooled
				   : thread->value.sampled - pooled_part(&thread->value);

	return MAX(balance->rate * (double)thread->value.time_ns - (double)sampled, 0);
}

static void name_thread(const struct balance *balance, struct origin origin, const char *name)
{
	build_comm(balance->builder,
		   &(struct comm_record){ .pid = origin.pid, .tid = origin.tid, .name = name });
}

/*
 * Some threads have more samples than time, so the others' shortfalls are scaled to the true sum.
 */
static void write_unsampled(struct balance *balance)
{
	double sum = 0;

	map_for_each (entry, &balance->accounts->threads)
		sum += shortfall(balance, entry);
	map_for_each (entry, &balance->accounts->threads) {
		const struct thread_account *thread = &entry->value;
		struct origin origin = { .pid = thread->pid,
					 .tid = (int32_t)entry->key,
					 .cpu = thread->cpu };
		double own = shortfall(balance, entry);

		if (!own)
			continue;
		if (origin.tid < 0)
			name_thread(balance, origin, UNKNOWN_THREAD_NAME);
		if (own <= LEAST_PERIODS * balance->period) {
			write_entry(balance, origin, UNSAMPLED_PART_OF_PERIOD,
				    balance->unsampled * own / sum);
			continue;
		}
		write_entry(balance, origin, UNSAMPLED_KERNEL, balance->in_kernel * own / sum);
		write_entry(balance, origin, balance->reason,
			    (balance->unsampled - balance->in_kernel) * own / sum);
	}
}

static void write_uncounted(struct balance *balance)
{
	const struct accounts *accounts = balance->accounts;
	struct origin origin = { .pid = NO_PID, .tid = NO_PID };
	bool is_one_program = accounts->escaped.pid && !accounts->have_several_escaped;

	if (is_one_program)
		origin.pid = origin.tid = accounts->escaped.pid;
	if (accounts->escaped.pid || accounts->threads.count > 1)
		name_thread(balance, origin,
			    is_one_program ? accounts->escaped.name : UNKNOWN_THREAD_NAME);
	else
		map_for_each (entry, &accounts->threads)
			origin = (struct origin){ .pid = entry->value.pid,
						  .tid = (int32_t)entry->key,
						  .cpu = entry->value.cpu };
	write_entry(balance, origin,
		    accounts->escaped.pid ? UNSAMPLED_SET_USER_ID : UNSAMPLED_EXEC_AND_EXIT,
		    balance->uncounted);
}

static bool is_notable(const struct balance *balance, double missing)
{
	return missing > LEAST_PERIODS * balance->period &&
	       missing > LEAST_SHARE * balance->rate * (double)balance->cpu_time_ns;
}

void accounts_close(const struct accounts *accounts, struct losses losses,
		    const struct builder *builder)
{
	if (!accounts->time_ns || accounts->was_paused)
		return;

	struct balance balance = strike_balance(accounts, losses, builder);

	build_number_fact(builder->out, FACT_CPU_TIME, balance.cpu_time_ns);
	build_number_fact(builder->out, FACT_SAMPLED, accounts->sampled);
	build_number_fact(builder->out, FACT_UNSAMPLED,
			  (uint64_t)MIN(balance.unsampled + balance.uncounted, (double)INT64_MAX));
	if (is_notable(&balance, balance.unsampled))
		write_unsampled(&balance);
	if (is_notable(&balance, balance.uncounted))
		write_uncounted(&balance);
}

void accounts_free(struct accounts *accounts)
{
	account_map_free(&accounts->threads);
}
