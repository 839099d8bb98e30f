/* The options and set-up that the reading tools share. */
#ifndef PP_READER_H
#define PP_READER_H

#include "libop/tool.h"
#include "libpp/annotate/sources.h"
#include "libpp/profile.h"

/* One selection of samples, and where its files are. */
struct pp_side {
	struct pp_spec spec;
	struct pp_input input;
	struct pp_search search;
};

/* It must not move after pp_reader_init. Until it is opened it owns nothing, and a copy can be opened in its stead. */
struct pp_reader {
	char **session_dir, **root, **image_path, **debug_dir, **verbose;
	int exclude_dependent, oprofile_data, ignore_mtime;
	struct poptOption where_options[9];

	char **merge, **include_symbols, **exclude_symbols, **threshold, **demangle;
	struct poptOption symbol_options[6];

	char **source_map, **search_dirs, **base_dirs;
	struct poptOption source_options[4];

	bool is_quiet; /* drops the notes on opening */
	uint64_t now;  /* what both sides' times count from */
	struct pp_side side;
	struct pp_side baseline; /* for a difference */
	struct pp_sources sources;
	struct pp_profile_options profile_options;
	double threshold_percent;
};

#define PP_SPEC_HELP                                                                                             \
	"A profile specification selects samples: a program's or library's name, or archive:PATH,\n"             \
	"session:NAME, image:, lib-image:, image-exclude:, event:, comm:, cgroup:, host:, tgid:, tid: or cpu:\n" \
	"with a list. since: and until: take a time: 15m, 02:00, 'yesterday 2am', 2026-03-01T02:10Z.\n\n"

void pp_reader_init(struct pp_reader *reader);
/* Parses the shared options and the specification, and opens the input. */
struct op_error *pp_reader_open(struct pp_reader *reader, struct op_tool *tool, const struct op_strings *arguments);
struct op_error *pp_reader_open_baseline(struct pp_reader *reader, struct op_tool *tool,
                                         const struct op_strings *arguments);
void pp_reader_deinit(struct pp_reader *reader);

/* --format, else the output file's extension, else the first of `formats`. */
struct op_error *pp_choose_format(char *const *format, const char *output, const char *const *formats, unsigned *index);

#endif
