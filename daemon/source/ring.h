/* The reading end of one perf event's ring buffer. */
#ifndef DAEMON_SOURCE_RING_H
#define DAEMON_SOURCE_RING_H

#include "libop/bytes.h"
#include "libop/error.h"

#include <linux/perf_event.h>

enum { OPD_RING_AHEAD = 2048, OPD_USED_OF_A_STACK = 3072, OPD_CACHE_LINE = 64 };

struct opd_ring {
	struct perf_event_mmap_page *page;
	const uint8_t *data;
	size_t size;         /* of the data: a power of two */
	uint64_t head, tail; /* what lies between may be read */
	struct op_buffer joined;
};

/* Maps at most `size` bytes, and less if locked memory is short. */
struct op_error *opd_ring_init(struct opd_ring *ring, int fd, size_t size);
void opd_ring_deinit(struct opd_ring *ring);

/* Makes what the kernel has written so far readable. */
static inline void opd_ring_refresh(struct opd_ring *ring)
{
	/* A 32-bit kernel's head wraps at 2^32, and a 32-bit CPU may lack 64-bit atomic loads. */
	uint32_t head = (uint32_t) * (volatile const __u64 *)&ring->page->data_head;

	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	ring->head = ring->tail + (uint32_t)(head - (uint32_t)ring->tail);
}

/* Gives the space before the tail back to the kernel. */
static inline void opd_ring_release(struct opd_ring *ring)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	*(volatile __u64 *)&ring->page->data_tail = ring->tail;
}

/* The record at the tail, in one piece, or NULL. It lasts until the next call. */
static inline const struct perf_event_header *opd_ring_peek(struct opd_ring *ring)
{
	size_t at = ring->tail & (ring->size - 1), room = ring->size - at;
	const struct perf_event_header *record = (const void *)(ring->data + at);

	if (ring->tail >= ring->head)
		return NULL;
	/* A large record has a stack, and so will the next: its top and its last word are fetched meanwhile. */
	for (size_t ahead = 0; record->size > OPD_USED_OF_A_STACK && ahead < OPD_USED_OF_A_STACK;
	     ahead += OPD_CACHE_LINE)
		__builtin_prefetch(ring->data + ((at + record->size + ahead) & (ring->size - 1)));
	__builtin_prefetch(ring->data + ((at + OP_MAX(OPD_RING_AHEAD, 2 * record->size - 16)) & (ring->size - 1)));
	if (record->size <= room)
		return record;
	ring->joined.count = 0;
	op_write_bytes(&ring->joined, record, room);
	op_write_bytes(&ring->joined, ring->data, record->size - room);
	return (const void *)ring->joined.items;
}

#endif
