/* Comparing periods of continuous profiles, which need not be equally long. */
#pragma once

#include "views/diff/comparison.h"

/*
 * For recordings that have been read. Sides that are folders get their ranges and jobs as titles.
 * If all were chosen by time, the costs of each are scaled to the time that the shortest has files
 * for.
 */
void periods_equalise(struct comparison *comparison);
