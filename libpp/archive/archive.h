/* What goes into an archive, and where. doc/archives.md shows the layout. */
#ifndef LIBPP_ARCHIVE_ARCHIVE_H
#define LIBPP_ARCHIVE_ARCHIVE_H

#include "libpp/annotate/sources.h"
#include "libpp/archive/bundle.h"

enum pp_content { PP_WINDOWS, PP_NAMES, PP_BINARIES, PP_DEBUG_FILES, PP_SOURCES, PP_DESCRIPTIONS, PP_CONTENTS };

struct pp_archive {
	struct pp_input *input;
	const struct pp_search *search;
	struct pp_sources *sources; /* NULL: without them */
	bool names_only;
	struct pp_bundle *bundle;
	/* Called before each file is added. `original` is NULL for what we make ourselves. */
	void (*progress)(const struct pp_archive *archive, const char *path, const char *original);

	struct odb_window merged;
	size_t images_done;
	struct {
		uint64_t files, bytes;
	} totals[PP_CONTENTS];
	struct op_strings left_out; /* each with its reason */
};

struct op_error *pp_archive_write(struct pp_archive *archive);
/* What was put in, and what was not. */
void pp_archive_summary(const struct pp_archive *archive, FILE *out);
void pp_archive_deinit(struct pp_archive *archive);

#endif
