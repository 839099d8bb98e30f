/*
 * A flame graph as a still picture, with each frame's figures in its tooltip. It hangs from the top, so that
 * a few very deep stacks do not push the rest out of sight. In a difference, a frame is as
 * wide as the mean of its two shares, so that what has gone shows as well as what is new.
 */
#include "libpp/difference.h"
#include "libpp/format/graph.h"

#include <inttypes.h>
#include <xxhash.h>

enum { WIDTH = 1200, MARGIN = 10, ROW = 17, TEXT_ROW = 16 };
#define CHARACTER_WIDTH 7.3
#define NARROWEST 0.5

struct painter {
	FILE *out; /* NULL while the height is measured */
	const struct pp_calls *calls;
	double threshold;
	OP_VEC(double) lefts; /* where the next frame of each depth begins */
	size_t deepest;
	size_t top;
};

/* Writes at most `limit` characters of escaped text. */
static void put_text(FILE *out, const char *raw, size_t limit)
{
	OP_FREE char *text = op_escape(raw, false);
	size_t length = mbstowcs(NULL, text, 0), shown = 0;

	for (const char *c = text; *c; c++) {
		if ((*c & 0xc0) != 0x80 && length > limit && ++shown > limit - 2) {
			fputs("..", out);
			return;
		}
		if (strchr("<>&\"", *c))
			fprintf(out, "&#%d;", *c);
		else
			fputc(*c, out);
	}
}

static struct pp_change change_at(const struct pp_calls *calls, uint32_t node)
{
	size_t before = calls->profile->baseline ? calls->columns / 2 : 0;

	return pp_change_of(pp_node_total(calls, node)[before], calls->whole[before], pp_node_total(calls, node)[0],
	                    calls->whole[0]);
}

static void put_colour(FILE *out, const struct pp_calls *calls, const struct pp_function *function,
                       const struct pp_change *change)
{
	unsigned shade = XXH32(function->label, strlen(function->label), 0) % 16;
	enum odb_image_kind kind = function->binary ? function->binary->image->kind : ODB_UNKNOWN_CODE;
	double strength = OP_MAX(change->after - change->before, change->before - change->after) /
	                  OP_MAX(change->after, change->before);

	if (calls->profile->baseline && !change->is_noise)
		fprintf(out, "hsl(%d,85%%,%.0f%%)", change->after > change->before ? 5 : 212, 88 - 24 * strength);
	else if (calls->profile->baseline || function->kind >= PP_UNNAMED)
		fprintf(out, "hsl(0,0%%,%u%%)", 84 + shade / 4);
	else
		fprintf(out, "hsl(%u,80%%,%d%%)",
		        (kind == ODB_KERNEL || kind == ODB_MODULE ? 195
		         : kind == ODB_ANONYMOUS                  ? 100
		                                                  : 18) +
		                2 * shade,
		        function->kind == PP_INLINED ? 80 : 68);
}

static void paint(const struct painter *painter, uint32_t node, const struct pp_change *change, double left,
                  double width)
{
	const struct pp_calls *calls = painter->calls;
	const struct pp_function *function = pp_node_function(calls, node);
	size_t top = painter->top + (painter->lefts.count - 1) * ROW, room = (size_t)(width / CHARACTER_WIDTH);
	FILE *out = painter->out;

	fputs("<g><title>", out);
	put_text(out, function->symbol, SIZE_MAX);
	fputs(function->kind == PP_INLINED ? " (inlined)" : "", out);
	if (function->kind < PP_APPLICATION) {
		fputs(" in ", out);
		put_text(out, lbasename(function->binary->image->path), SIZE_MAX);
	}
	fprintf(out, ": %" PRIu64 " samples, %.2f%%", pp_node_total(calls, node)->samples, change->after);
	if (calls->profile->baseline)
		fprintf(out, "; before %.2f%%%s", change->before, change->is_noise ? " (within sampling noise)" : "");
	fprintf(out, "</title><rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" fill=\"", left, top, width,
	        ROW - 1);
	put_colour(out, calls, function, change);
	fputs("\"/>", out);
	if (room > 3) {
		fprintf(out, "<text x=\"%.2f\" y=\"%zu\">", left + 3, top + ROW - 5);
		put_text(out, function->label, room - 1);
		fputs("</text>", out);
	}
	fputs("</g>\n", out);
}

static bool enter(void *self, uint32_t node)
{
	struct painter *painter = self;
	struct pp_change change = change_at(painter->calls, node);
	double *next = &painter->lefts.items[painter->lefts.count - 1];
	double left = *next, width = (change.before + change.after) / 200 * (WIDTH - 2 * MARGIN);

	*next += width;
	if (width < NARROWEST || OP_MAX(change.before, change.after) < painter->threshold)
		return false;
	painter->deepest = OP_MAX(painter->deepest, painter->lefts.count);
	if (painter->out)
		paint(painter, node, &change, left, width);
	*OP_PUSH(&painter->lefts) = left;
	return true;
}

static void leave(void *self, uint32_t node)
{
	((struct painter *)self)->lefts.count--;
}

static void walk(struct painter *painter)
{
	painter->lefts.count = 0;
	*OP_PUSH(&painter->lefts) = MARGIN;
	pp_calls_walk(painter->calls, &(struct pp_walker){ enter, leave, painter });
}

void pp_format_svg(FILE *out, struct pp_calls *calls, const struct pp_graph_options *options)
{
	struct painter painter = { .calls = calls, .threshold = options->layout->threshold };
	OP_STRINGS struct op_strings header = { 0 };

	if (options->layout->header) {
		op_strings_add(&header, options->command_line);
		pp_header_lines(calls->profile, &header);
		op_strings_add(&header, calls->profile->baseline ? "Red has grown, blue has shrunk, grey is within "
		                                                   "sampling noise. Widths are the mean of both shares."
		                                                 : "Orange is user code, blue the kernel, green "
		                                                   "generated code. Paler frames are inlined.");
	}
	walk(&painter);
	painter.top = MARGIN + header.count * TEXT_ROW;
	size_t height = painter.top + painter.deepest * ROW + MARGIN;

	fprintf(out,
	        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" "
	        "height=\"%zu\" "
	        "viewBox=\"0 0 %d %zu\" font-family=\"monospace\" font-size=\"12\">\n<rect width=\"100%%\" "
	        "height=\"100%%\" fill=\"white\"/>\n",
	        WIDTH, height, WIDTH, height);
	for (size_t i = 0; i < header.count; i++) {
		fprintf(out, "<text x=\"%d\" y=\"%zu\">", MARGIN, (i + 1) * TEXT_ROW);
		put_text(out, header.items[i], (size_t)((WIDTH - 2 * MARGIN) / CHARACTER_WIDTH));
		fputs("</text>\n", out);
	}
	painter.out = out;
	walk(&painter);
	fputs("</svg>\n", out);
	free(painter.lefts.items);
}
