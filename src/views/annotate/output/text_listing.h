/* Every line of a function as text: instructions among their source, or a managed one's source. */
#pragma once

#include "views/annotate/output/annotate_page.h"

MUST_CHECK struct sonde_error *text_listing_write(struct annotate_page *page);
