/* "app;root;...;leaf COUNT", as flame graph tools read it. A difference has two counts: before, and after. */
#include "libpp/format/graph.h"

#include <inttypes.h>

struct counts {
	uint64_t after, before;
};

struct folder {
	const struct pp_calls *calls;
	struct op_strings labels; /* escaped; parallel to the functions */
	struct op_buffer path;
	struct op_intern lines; /* functions of one name share a line; parallel to counts */
	OP_VEC(struct counts) counts;
};

static char *escape_label(const char *label)
{
	OP_FREE char *escaped = op_escape(label, false);
	struct op_buffer out = { 0 };

	for (const char *c = escaped; *c; c++)
		op_write_bytes(&out, *c == ';' ? "\\x3b" : c, *c == ';' ? 4 : 1);
	return op_buffer_text(&out);
}

static const char *label_at(const struct folder *folder, uint32_t node)
{
	return folder->labels.items[folder->calls->nodes.items[node - 1].function];
}

static bool enter(void *self, uint32_t node)
{
	struct folder *folder = self;
	const struct pp_calls *calls = folder->calls;
	const struct pp_cell *cells = pp_node_self(calls, node);
	struct counts counts = { cells[0].samples, calls->profile->baseline ? cells[calls->columns / 2].samples : 0 };

	op_write_bytes(&folder->path, ";", 1);
	op_write_bytes(&folder->path, label_at(folder, node), strlen(label_at(folder, node)));
	if (counts.after || counts.before) {
		uint32_t line = op_intern(&folder->lines, folder->path.items + 1, folder->path.count - 1);

		struct counts *sum =
			line < folder->counts.count ? &folder->counts.items[line] : OP_PUSH(&folder->counts);

		sum->after += counts.after;
		sum->before += counts.before;
	}
	return true;
}

static void leave(void *self, uint32_t node)
{
	((struct folder *)self)->path.count -= 1 + strlen(label_at(self, node));
}

void pp_format_folded(FILE *out, struct pp_calls *calls, const struct pp_graph_options *options)
{
	struct folder folder = { .calls = calls };

	OP_EACH(function, &calls->functions)
		op_strings_take(&folder.labels, escape_label(function->label));
	pp_calls_walk(calls, &(struct pp_walker){ enter, leave, &folder });
	OP_EACH(counts, &folder.counts) {
		fputs(op_intern_key(&folder.lines, counts - folder.counts.items), out);
		if (calls->profile->baseline)
			fprintf(out, " %" PRIu64, counts->before);
		fprintf(out, " %" PRIu64 "\n", counts->after);
	}
	op_strings_deinit(&folder.labels);
	op_buffer_deinit(&folder.path);
	op_intern_deinit(&folder.lines);
	free(folder.counts.items);
}
