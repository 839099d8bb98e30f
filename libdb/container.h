/*
 * The envelope of every file that we store. Integers are little-endian, or LEB128 where marked *.
 *
 *   header    "OPSCOPE\0", u16 major, u16 minor, u32 kind
 *   sections  one after another, each raw or one zstd frame
 *   table     per section: type*, flags*, key*, stored size*, size*, u64 XXH64 of the stored bytes
 *   trailer   u32 size of the table, u64 XXH64 of header and table, "END\n"
 *
 * A file is valid if both checksums hold and the sections fill the space between header and table
 * exactly. A reader refuses a newer major version, and skips section types that it does not know
 * unless they are flagged as required.
 *
 * Most sections hold fields: a key* (tag << 1 | has length), then a number* or a length* and bytes.
 * Unknown tags are skipped, and an absent field is zero. doc/format.md lists types and tags.
 */
#ifndef LIBDB_CONTAINER_H
#define LIBDB_CONTAINER_H

#include "libop/bytes.h"
#include "libop/error.h"

enum { ODB_MAJOR = 1, ODB_MINOR = 1 };
enum { ODB_MAX_SECTION = 256 << 20 };

enum odb_file_kind { ODB_WINDOW_FILE = 1, ODB_IMAGE_FILE = 2, ODB_NAMES_FILE = 3 };

enum odb_section_type {
	ODB_MANIFEST = 1,
	ODB_DATABASE = 2, /* key: the image's index in the manifest */
	ODB_EXTENT = 3,   /* key: its offset in the kept file */
	ODB_SYMBOLS = 4,
	ODB_PLACES = 5,
	ODB_STACKS = 6,
	ODB_WINDOW_HEAD = 7,
	ODB_TIMINGS = 8,
	ODB_ARCS = 9,
	ODB_SECTION_TYPES
};

struct odb_section {
	uint64_t type, flags, key;
	uint64_t offset, stored, size, checksum;
};

struct odb_writer {
	int fd;                 /* borrowed; may be a socket */
	struct op_buffer table; /* behind a copy of the header, which its checksum covers */
	struct ZSTD_CCtx_s *compressor;
	/* Of the section that is being written in parts. */
	struct XXH64_state_s *checksum;
	uint64_t size, stored;
};

struct odb_reader {
	int fd; /* borrowed */
	unsigned minor;
	OP_VEC(struct odb_section) sections;
};

#define ODB_WRITER OP_AUTO(odb_writer_deinit)
#define ODB_READER OP_AUTO(odb_reader_deinit)

struct op_error *odb_writer_init(struct odb_writer *writer, int fd, enum odb_file_kind kind);
struct op_error *odb_writer_add(struct odb_writer *writer, enum odb_section_type type, uint64_t key, const void *bytes,
                                size_t size);
/* For a section that is too large to hold at once: one or more parts, and then its end. */
struct op_error *odb_writer_add_part(struct odb_writer *writer, const void *bytes, size_t size);
void odb_writer_end_parts(struct odb_writer *writer, enum odb_section_type type, uint64_t key);
struct op_error *odb_writer_finish(struct odb_writer *writer);
void odb_writer_deinit(struct odb_writer *writer);

/* A file of a newer format fails with errnum ENOTSUP. */
struct op_error *odb_reader_init(struct odb_reader *reader, int fd, enum odb_file_kind kind);
const struct odb_section *odb_reader_find(const struct odb_reader *reader, enum odb_section_type type, uint64_t key);
/* Replaces `content` with the verified section. NULL stands for a section that is missing. */
struct op_error *odb_reader_load(const struct odb_reader *reader, const struct odb_section *section,
                                 struct op_buffer *content);
void odb_reader_deinit(struct odb_reader *reader);

struct odb_field {
	uint64_t tag;
	uint64_t number;
	struct op_cursor bytes;
};

/* Zero numbers and NULL texts are left out. */
void odb_put_number(struct op_buffer *out, unsigned tag, uint64_t number);
void odb_put_bytes(struct op_buffer *out, unsigned tag, const void *bytes, size_t size);
void odb_put_text(struct op_buffer *out, unsigned tag, const char *text);
/* Writes `record` as one field, and empties it for the next. */
void odb_put_record(struct op_buffer *out, unsigned tag, struct op_buffer *record);

/* Start with a zeroed field. If the field's own cursor went bad, `in` does so on the next call. */
bool odb_next_field(struct op_cursor *in, struct odb_field *field);
/* Replaces *text with a copy of the field's bytes. */
void odb_field_text(const struct odb_field *field, char **text);

#endif
