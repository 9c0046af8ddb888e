/* Telling this boot of the kernel from any other. */
#pragma once

#include <stdint.h>

/* As a recording has it in FACT_BOOT_ID. 0 if it is unknown. */
uint64_t boot_id_read(void);
