/* What the kernel's printf makes of %p with letters after it: addresses, UUIDs and dumps. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

/* Appends the @bytes that are pointed at. False, with nothing appended, if they do not suit. */
bool trace_print_pointed(const char *letters, struct cursor bytes, struct buffer *text);

/* Two digits for each of the @bytes, with @separator between them. */
void trace_print_hex(struct cursor bytes, const char *separator, struct buffer *text);
