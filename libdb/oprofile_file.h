/*
 * One of OProfile's sample files, in its writer's byte order and padding:
 *
 *   header      "DAE\n"; u32 version, CPU type, event code, unit mask, period, is kernel; then as `layouts` has it
 *   descriptor  u32 slots (a power of two), u32 nodes in use plus one, 24 bytes of padding
 *   nodes       for each slot: u64 key, u32 count, u32 next. The first is unused.
 *   buckets     for each slot: u32 node
 *
 * A file is valid if its length is just that. The version gives the byte order and the length the padding, so the
 * "abi" file beside a session is never needed. There is no checksum.
 */
#ifndef LIBDB_OPROFILE_FILE_H
#define LIBDB_OPROFILE_FILE_H

#include "libop/bytes.h"
#include "libop/error.h"

enum { ODB_OPROFILE_MAX_SLOTS = 1 << 24 };

struct odb_oprofile_header {
	bool big_endian;
	unsigned size;
	uint32_t version, cpu_type, code, unit_mask, period;
	bool is_kernel, callee_is_kernel;
	bool is_spu; /* the keys lie in a Cell program that is embedded in the image */
	double mhz;
	uint64_t mtime; /* the image's, in seconds; 0 if it was not known */
	uint64_t embedded_offset, anonymous_start, callee_anonymous_start;
	bool has_short_mtime;
	uint32_t slots, nodes;
};

struct op_error *odb_oprofile_header_read(int fd, struct odb_oprofile_header *header);
/* Leaves `nodes` at the first node in use, in `content`. */
struct op_error *odb_oprofile_nodes_read(int fd, const struct odb_oprofile_header *header, struct op_buffer *content,
                                         struct op_cursor *nodes);
bool odb_oprofile_next_node(struct op_cursor *nodes, uint64_t *key, uint64_t *count);

/* Checks that the text of an "abi" file describes the header's writer. */
struct op_error *odb_oprofile_abi_check(struct op_buffer *abi, const struct odb_oprofile_header *header);
bool odb_oprofile_is_native(const struct odb_oprofile_header *header);
/* Appends the file as the same release would have written it on this machine. */
struct op_error *odb_oprofile_make_native(int fd, const struct odb_oprofile_header *header, struct op_buffer *out);

#endif
