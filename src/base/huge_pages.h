/* Memory for large blocks that are used all over, where page faults and the TLB would dominate. */
#pragma once

#include <stddef.h>

/* As malloc(), and in huge pages if the block is large and the kernel has any. */
void *malloc_huge(size_t size_bytes);

/* As realloc(), and likewise. */
void *realloc_huge(void *block, size_t size_bytes);
