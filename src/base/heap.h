/* The C library's heap, for a program that runs for months. */
#pragma once

/* Returns what a burst of work has freed to the kernel. */
void heap_give_back(void);
