/*
 * What a window's file says of itself in one small section, so that thousands can be ordered, selected by time and
 * rolled up without reading their manifests.
 */
#ifndef LIBDB_HEAD_H
#define LIBDB_HEAD_H

#include "libdb/window.h"

struct odb_head {
	uint8_t id[ODB_ID_SIZE];
	uint64_t sequence;
	struct odb_span utc, boot_time;
	uint64_t boot; /* a hash of the host and its boot ID */
	uint64_t grain;
	bool partial;
	unsigned minor; /* of the file's format; at 0 there is no such section, and this is from the manifest */
	struct op_buffer replaces; /* IDs */
	struct op_numbers images;  /* odb_key_prefix of each */
};

#define ODB_HEAD OP_AUTO(odb_head_deinit)

void odb_head_of(const struct odb_window *window, struct odb_head *head);
void odb_head_encode(const struct odb_head *head, struct op_buffer *out);
struct op_error *odb_head_read(int fd, struct odb_head *head);
void odb_head_deinit(struct odb_head *head);

/* The first 32 bits of an image's key, or of the name of what is kept of it. Two images seldom share them. */
uint32_t odb_key_prefix(const char *key);
/* Whether the clock had not been set: boards boot in 1970. */
bool odb_is_undated(const struct odb_head *head);
/* Dates it by a window of the same boot. */
void odb_head_redate(struct odb_head *head, const struct odb_head *dated);

#endif
