#include "daemon/track/code_log.h"

#include "libop/file.h"
#include "libop/text.h"

#include <sys/stat.h>
#include <xxhash.h>

enum { CACHE_SIZE = 64 << 10, HEADER_SIZE = 40, RECORD_HEAD = 16, LOAD = 0, MOVE = 1, COUNTS_CYCLES = 1 };
#define MAGIC 0x4a695444

static uint64_t hash_ends(const struct opd_code_log *log)
{
	uint8_t ends[2][512] = { 0 };
	size_t size = OP_MIN(log->position, sizeof(ends[0]));

	op_failed(op_read_at(log->fd, 0, ends[0], size));
	op_failed(op_read_at(log->fd, log->position - size, ends[1], size));
	return XXH64(ends, sizeof(ends), 0);
}

uint64_t opd_code_log_refresh(struct opd_code_log *log)
{
	struct stat status;

	log->broken |= fstat(log->fd, &status) != 0;
	if (log->broken)
		return log->written;
	if ((uint64_t)status.st_size < log->position ||
	    (log->hashed_at == log->position && hash_ends(log) != log->read_hash))
		log->position = log->hashed_at = log->has_header = log->skips_line = 0;
	log->size = status.st_size;
	log->is_replaced = !status.st_nlink;
	log->cache.count = 0;
	return log->written = op_nanoseconds(status.st_mtim);
}

/* Up to `wanted` bytes at the position. */
static struct op_cursor look(struct opd_code_log *log, size_t wanted)
{
	uint64_t left = log->size - log->position;

	wanted = OP_MIN(wanted, left);
	if (log->position < log->cache_at || log->position + wanted > log->cache_at + log->cache.count ||
	    !log->cache.items) {
		log->cache.count = 0;
		OP_RESERVE(&log->cache, CACHE_SIZE);
		log->cache_at = log->position;
		if (op_failed(op_read_at(log->fd, log->position, log->cache.items, OP_MIN(left, CACHE_SIZE))))
			return op_cursor_over(NULL, 0, false);
		log->cache.count = OP_MIN(left, CACHE_SIZE);
	}
	return op_cursor_over(log->cache.items + (log->position - log->cache_at), wanted, log->big_endian);
}

static char *copy_text(struct opd_code_log *log, const uint8_t *text, size_t size)
{
	size = OP_MIN(size, sizeof(log->name) - 1);
	log->name[size] = 0;
	return size ? memcpy(log->name, text, size) : log->name;
}

static bool parse_line(char *line, struct opd_code *code)
{
	const char *start = op_next_word(&line), *size = start ? op_next_word(&line) : NULL;

	*code = (struct opd_code){ .name = op_trim(line) };
	return size && op_parse_number(start, 16, &code->start) && op_parse_number(size, 16, &code->size) &&
	       *code->name;
}

static bool next_line(struct opd_code_log *log, struct opd_code *code, bool *usable)
{
	struct op_cursor in = look(log, CACHE_SIZE / 4);
	const uint8_t *end = in.left ? memchr(in.at, '\n', in.left) : NULL;

	if (!end && in.left < CACHE_SIZE / 4)
		return false;
	size_t length = end ? (size_t)(end - in.at) : in.left;

	*usable = !log->skips_line && parse_line(copy_text(log, in.at, length), code);
	log->skips_line = !end;
	log->position += length + (end != NULL);
	return true;
}

static bool read_header(struct opd_code_log *log)
{
	struct op_cursor in = look(log, HEADER_SIZE);

	if (in.left < HEADER_SIZE)
		return false;
	in.big_endian = log->big_endian = *in.at == MAGIC >> 24;
	log->broken = op_read_uint(&in, 4) != MAGIC;
	op_read_uint(&in, 4); /* the version */
	uint64_t size = op_read_uint(&in, 4);

	op_read_bytes(&in, 20);
	log->timed = !(op_read_uint(&in, 8) & COUNTS_CYCLES);
	log->broken |= size < HEADER_SIZE;
	log->has_header = !log->broken && size <= log->size;
	if (log->has_header)
		log->position = size;
	return log->has_header;
}

static bool next_record(struct opd_code_log *log, struct opd_code *code, bool *usable)
{
	if (!log->has_header && !read_header(log))
		return false;
	struct op_cursor in = look(log, RECORD_HEAD + 40 + OPD_MAX_CODE_NAME);
	uint64_t type = op_read_uint(&in, 4), size = op_read_uint(&in, 4), time = op_read_uint(&in, 8);

	log->broken = !in.bad && size < RECORD_HEAD;
	if (in.bad || log->broken || size > log->size - log->position)
		return false;
	log->position += size;
	in.left = OP_MIN(in.left, size - RECORD_HEAD);

	*code = (struct opd_code){ .time = log->timed ? time : 0 };
	op_read_bytes(&in, 16); /* PID, TID and the address again */
	if (type == MOVE)
		code->moved_from = op_read_uint(&in, 8);
	code->start = op_read_uint(&in, 8);
	code->size = op_read_uint(&in, 8);
	op_read_uint(&in, 8); /* its serial number */
	if (type == LOAD)
		code->name = copy_text(log, in.at, in.left);
	*usable = !in.bad && (type == MOVE || (type == LOAD && *code->name));
	return true;
}

bool opd_code_log_next(struct opd_code_log *log, struct opd_code *code)
{
	bool usable = false;

	if (!log->broken && (log->is_dump ? next_record : next_line)(log, code, &usable)) {
		if (!usable || code->start + code->size < code->start)
			code->size = 0;
		return true;
	}
	log->unfinished = log->broken || log->position < log->size;
	if (log->hashed_at != log->position)
		log->read_hash = hash_ends(log);
	log->hashed_at = log->position;
	return false;
}

void opd_code_log_deinit(struct opd_code_log *log)
{
	op_cleanup_close(&log->fd);
	op_buffer_deinit(&log->cache);
}
