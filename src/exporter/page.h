/* /metrics, in Prometheus's text format. */
#pragma once

#include "exporter/continuous/continuous.h"
#include "exporter/jobs.h"
#include "exporter/push/progress.h"

#define PAGE_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct page {
	const struct exported_events *events;
	const struct jobs *jobs;
	const struct troubles *troubles;
	uint64_t start_wall_ns;
	/* Of the scrapes before this one. */
	uint64_t scrapes, scrape_ns;
	/* May be null. */
	const struct continuous *continuous;
	const struct push_progress *pushing;
};

void page_write(const struct page *page, struct buffer *out);
