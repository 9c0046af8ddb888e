/* libipt, Intel's decoder, which pt_require_decoder() loads. */
#pragma once

#include <intel-pt.h>

#include "base/dynlib.h"

#define IPT_FUNCTIONS(X)         \
	X(pt_blk_alloc_decoder)  \
	X(pt_blk_event)          \
	X(pt_blk_free_decoder)   \
	X(pt_blk_next)           \
	X(pt_blk_set_image)      \
	X(pt_blk_sync_set)       \
	X(pt_blk_time)           \
	X(pt_cpu_errata)         \
	X(pt_errstr)             \
	X(pt_image_add_cached)   \
	X(pt_image_alloc)        \
	X(pt_image_free)         \
	X(pt_image_set_callback) \
	X(pt_iscache_add_file)   \
	X(pt_iscache_alloc)      \
	X(pt_iscache_free)       \
	X(pt_iscache_set_limit)  \
	X(pt_pkt_alloc_decoder)  \
	X(pt_pkt_free_decoder)   \
	X(pt_pkt_next)           \
	X(pt_pkt_sync_set)

DECLARE_DYNLIB(ipt, IPT_FUNCTIONS)
