#include "daemon/source/ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

struct op_error *opd_ring_init(struct opd_ring *ring, int fd, size_t size)
{
	size_t page = sysconf(_SC_PAGESIZE), bytes = page;

	while (bytes * 2 <= size)
		bytes *= 2;
	for (;; bytes /= 2) {
		uint8_t *mapped = mmap(NULL, page + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

		if (mapped != MAP_FAILED) {
			*ring = (struct opd_ring){ .page = (void *)mapped, .data = mapped + page, .size = bytes };
			return NULL;
		}
		if (bytes == page || (errno != EPERM && errno != ENOMEM))
			return op_error_hint(op_fail_errno(errno, "cannot map a sample buffer"),
			                     "Lower --buffer-size, or raise ulimit -l or kernel.perf_event_mlock_kb.");
	}
}

void opd_ring_deinit(struct opd_ring *ring)
{
	if (ring->page)
		munmap(ring->page, sysconf(_SC_PAGESIZE) + ring->size);
	op_buffer_deinit(&ring->joined);
}
