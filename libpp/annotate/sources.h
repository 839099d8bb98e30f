/* Finds and reads source files by the paths that the debug information gives. */
#ifndef LIBPP_ANNOTATE_SOURCES_H
#define LIBPP_ANNOTATE_SOURCES_H

#include "libpp/locate.h"

#include <sys/stat.h>

struct pp_source {
	const char *path; /* as recorded */
	bool looked;
	char *place;   /* where it was found, or NULL */
	char *problem; /* else why not */
	struct stat status;
	struct op_buffer content;
	OP_VEC(size_t) starts; /* of each line, and of the end */
};

struct pp_sources {
	const struct pp_search *search;
	struct op_strings map_from, map_to; /* --source-map */
	struct op_strings search_dirs, base_dirs;
	struct op_intern paths; /* parallel to files */
	OP_VEC(struct pp_source *) files;
};

/* Adds FROM=TO. */
struct op_error *pp_sources_map(struct pp_sources *sources, const char *mapping);
void pp_sources_deinit(struct pp_sources *sources);

/* Name every file before reading one: a search by the end of a path skips ends that two files share. */
struct pp_source *pp_sources_name(struct pp_sources *sources, const char *path);
/* Whether it was found. A file that is newer than `image` gets a warning. */
bool pp_source_read(struct pp_sources *sources, struct pp_source *source, const struct odb_image *image);
/* Whether a path leads to one of the files that have been read. */
bool pp_sources_include(const struct pp_sources *sources, int dir, const char *path);
size_t pp_source_line_count(const struct pp_source *source);
/* A copy of a line, counted from 1, without its end; NULL if there is none. */
char *pp_source_line(const struct pp_source *source, uint64_t line);

#endif
