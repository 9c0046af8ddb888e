#include "os/memory.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

enum {
	/* No page is smaller. */
	PAGE_BYTES = 4096
};

/* The kernel promises to stop only between two pieces. */
size_t memory_read_pieces(struct memory *memory, const struct iovec *pieces, size_t count,
			  void *bytes, size_t size_bytes)
{
	if (memory->errnum)
		return 0;

	ssize_t got = process_vm_readv(memory->pid, &(struct iovec){ bytes, size_bytes }, 1, pieces,
				       count, 0);

	if (got < 0)
		memory->errnum = errno;
	return MAX(got, 0);
}

void memory_read(struct memory *memory, uint64_t address, void *bytes, size_t size_bytes)
{
	struct iovec piece = { (void *)(uintptr_t)address, size_bytes };

	if (memory_read_pieces(memory, &piece, 1, bytes, size_bytes) == size_bytes)
		return;
	memory->errnum = memory->errnum ?: EFAULT;
	memset(bytes, 0, size_bytes);
}

size_t memory_read_some(struct memory *memory, uint64_t address, void *bytes, size_t size_bytes)
{
	struct iovec pieces[IOV_MAX];
	size_t count = 0;

	for (size_t done = 0; done < size_bytes && count < IOV_MAX; done += pieces[count++].iov_len)
		pieces[count] = (struct iovec){
			(void *)(uintptr_t)(address + done),
			MIN(PAGE_BYTES - (address + done) % PAGE_BYTES, size_bytes - done),
		};
	return memory_read_pieces(memory, pieces, count, bytes, size_bytes);
}

size_t memory_gather(struct memory *memory, const uint64_t *addresses, size_t count,
		     size_t item_bytes, void *items)
{
	struct iovec pieces[IOV_MAX];
	size_t done = 0;

	for (size_t batch = 0, got = 0; done < count && got == batch; done += got) {
		batch = MIN(count - done, (size_t)IOV_MAX);
		for (size_t i = 0; i < batch; i++)
			pieces[i] = (struct iovec){ (void *)(uintptr_t)addresses[done + i],
						    item_bytes };
		got = memory_read_pieces(memory, pieces, batch, (char *)items + done * item_bytes,
					 batch * item_bytes) /
		      item_bytes;
	}
	return done;
}

void memory_string(struct memory *memory, uint64_t address, char *text, size_t size_bytes)
{
	text[memory_read_some(memory, address, text, size_bytes - 1)] = '\0';
}
