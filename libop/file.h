/* Whole reads and writes, safe opens, and clocks. Errors give the cause; the caller adds the name. */
#ifndef LIBOP_FILE_H
#define LIBOP_FILE_H

#include "libop/bytes.h"
#include "libop/error.h"

#include <stdio.h>
#include <sys/types.h>
#include <time.h>

/* The limit for files that people type, and for the kernel's small text files. */
#define OP_MAX_TEXT_FILE (4u << 20)

/* Opens a regular file for reading. Never opens a FIFO or a device, whatever the path leads to. */
struct op_error *op_open_regular(int dir, const char *path, int flags, int *fd);
/* The same in another machine's root, where a link to an absolute path leads into it; if that finds nothing, out of it.
 */
struct op_error *op_open_in_root(int root, const char *path, int *fd);
/*
 * Opens the directory that holds the last component of `path`, below `dir`, following no link and no
 * "..". Missing directories are made with `create_mode`, unless that is 0.
 */
struct op_error *op_open_parent(int dir, const char *path, mode_t create_mode, int *parent);
/* mkdir -p, and opens the result. */
struct op_error *op_make_directory(const char *path, mode_t mode, int *fd);
/* The names in a directory, sorted. */
struct op_error *op_list_directory(int dir, struct op_strings *names);
/* The same by path; none if it cannot be read. */
void op_list_path(const char *path, struct op_strings *names);
/* A nameless file in memory. */
struct op_error *op_memory_file(const void *bytes, size_t size, int *fd);

/* Appends all that is left of a stream, and refuses more than `limit` bytes. */
struct op_error *op_read_all(int fd, size_t limit, struct op_buffer *content);
struct op_error *op_read_file(int dir, const char *path, size_t limit, struct op_buffer *content);
/* The trimmed content of a small file, or NULL. */
char *op_read_value(const char *path);
struct op_error *op_read_at(int fd, uint64_t offset, void *bytes, size_t size);
struct op_error *op_write_all(int fd, const void *bytes, size_t size);

/* Hands `size` bytes from `offset` on to `consume`, a piece at a time. */
typedef struct op_error *op_chunk_consumer(void *context, uint64_t offset, const void *bytes, size_t size);
struct op_error *op_read_chunks(int fd, uint64_t offset, uint64_t size, op_chunk_consumer *consume, void *context);
struct op_error *op_copy_range(int from, uint64_t offset, uint64_t size, int to);

/* A file that is written aside, synced and renamed into place: its name never shows a part of it. */
struct op_new_file {
	int dir; /* borrowed */
	int fd;
	char aside[32];
};

#define OP_ASIDE_PREFIX ".new-"
#define OP_NEW_FILE OP_AUTO(op_new_file_deinit)

struct op_error *op_new_file_init(struct op_new_file *file, int dir, mode_t mode);
struct op_error *op_new_file_commit(struct op_new_file *file, const char *name);
/* Removes the file unless it was committed. Accepts all zeroes. */
void op_new_file_deinit(struct op_new_file *file);

/* Removes "." and "name/.." from a path by its text alone. */
char *op_normal_path(const char *path);
/* The path made absolute and, if it exists, free of links. */
char *op_absolute_path(const char *path);
char *op_parent_path(const char *path);

uint64_t op_nanoseconds(struct timespec time);
uint64_t op_now(clockid_t clock);

#endif
