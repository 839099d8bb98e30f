/* The model that every output format shows: rows of named samples, in columns. */
#ifndef LIBPP_PROFILE_H
#define LIBPP_PROFILE_H

#include "libpp/binary.h"
#include "libpp/columns.h"
#include "libpp/demangle.h"

#define PP_NO_SYMBOLS "(no symbols)"
#define PP_NO_CGROUP "(not recorded)"

/* What a row is. The summary has one for each image of each application. */
enum pp_grain {
	PP_BY_APP,
	PP_BY_IMAGE,
	PP_BY_SYMBOL,
	PP_BY_FILE,
	PP_BY_LINE,
	PP_BY_CGROUP,
	PP_BY_HOST,
	PP_BY_TIME,
	PP_SUMMARY
};

/* Such rows tell neither applications nor images apart. */
static inline bool pp_is_by_label(enum pp_grain grain)
{
	return grain >= PP_BY_CGROUP && grain <= PP_BY_TIME;
}

struct pp_profile_options {
	enum pp_grain grain;
	struct pp_merging merging;
	enum pp_demangle demangle;
	bool points;  /* keep each row's addresses */
	bool lines;   /* find each symbol's own line */
	bool inlines; /* an inlined function is a symbol of its own */
	struct op_strings include_symbols, exclude_symbols;
};

struct pp_point {
	uint64_t address;
	struct pp_cell *cells;
};

struct pp_row {
	const char *app;          /* NULL if rows do not tell applications apart */
	struct pp_binary *binary; /* NULL if they do not tell images apart */
	const char *symbol;       /* demangled; NULL unless rows are symbols or lines */
	bool has_address;         /* false for PP_NO_SYMBOLS */
	bool is_inlined;
	uint64_t address, size; /* of the function; the size is 0 if it is not known */
	const char *file;       /* "" if unknown */
	uint64_t line;
	const char *label;          /* the host, the cgroup's path ("" if it has none), or NULL */
	const struct pp_slot *slot; /* if rows are times */
	struct pp_cell *cells;
	struct pp_cell *before;         /* in a difference, the baseline's; else NULL */
	struct pp_cell *unplaced;       /* samples whose address is unknown, and so in no point; or NULL */
	OP_VEC(struct pp_point) points; /* by address */
};

/* How much of an image could not be named. */
struct pp_coverage {
	uint64_t samples, unnamed;
};

struct pp_profile {
	const struct odb_window *window;
	const struct pp_input *input; /* that it was read from */
	const struct pp_profile_options *options;
	struct pp_columns columns;
	OP_VEC(struct pp_row) rows;
	struct pp_binary *binaries;   /* parallel to the window's databases */
	struct pp_coverage *coverage; /* too */
	struct pp_binary truncated;   /* stands for what was cut off a stack */
	struct op_intern texts;

	/* In a difference (difference.h). */
	struct pp_profile *baseline;
	const char *only_application;
};

#define PP_PROFILE OP_AUTO(pp_profile_deinit)

/* The arguments are borrowed. The rows come in no order. */
struct op_error *pp_profile_init(struct pp_profile *profile, const struct odb_window *window,
                                 const struct pp_search *search, const struct pp_profile_options *options);
void pp_profile_deinit(struct pp_profile *profile);

/* A name as rows show it. The text belongs to the profile. */
const char *pp_profile_name(struct pp_profile *profile, const char *raw);
/* The symbol's own name, or sub_ADDRESS. The text belongs to the profile. */
const char *pp_profile_raw_name(struct pp_profile *profile, struct pp_binary *binary, const struct odb_symbol *symbol);
/* Whether a pattern matches the name as it is, demangled, or without its parameters. */
bool pp_symbol_matches(const struct op_strings *patterns, const char *raw, enum pp_demangle style);
/* Sets a function's own file and line, if the options ask for them. */
void pp_row_find_line(const struct pp_profile *profile, struct pp_row *row);
/* The readable name of a row's cgroup. The caller frees it. */
char *pp_row_cgroup(const struct pp_row *row);
void pp_row_deinit(struct pp_row *row);
/* Drops the rows in which no column reaches `threshold` percent. The totals stay. */
void pp_profile_cut(struct pp_profile *profile, double threshold);
/* Adds the images' caveats, and notes on those that were sampled in several builds, and on a large unnamed share. */
void pp_profile_advise(const struct pp_profile *profile, struct op_strings *notes);

#endif
