/*
 * Scaled totals that do not depend on how often they are asked for.
 *
 * If every scrape ended an interval, frequent scrapes would make intervals in which a multiplexed
 * event never ran, and those are lost. So an interval stays open until it is long enough for every
 * event to have had many turns. Meanwhile it is scaled provisionally, and should a later estimate
 * be lower, the total waits for it.
 */
#pragma once

#include "count/ledger.h"

typedef VEC(struct sonde_reading) reading_vec;

/* A zeroed one can be freed. */
struct estimate {
	struct ledger ledger;
	/* For each request, what has been handed out. */
	reading_vec told;
};

/* @layout must outlive @estimate. */
MUST_CHECK struct sonde_error *estimate_init(struct estimate *estimate,
					     const struct count_layout *layout);
void estimate_free(struct estimate *estimate);

/* @gains gets, for each request, what is new since the last call. Its counts are scaled. */
MUST_CHECK struct sonde_error *estimate_update(struct estimate *estimate,
					       const struct sonde_reading *readings,
					       struct sonde_reading *gains);
