/* Annotated assembly in objdump's layout, the hottest function first, with source lines between if asked. */
#include "libpp/annotate/annotate.h"
#include "libpp/annotate/listing.h"
#include "libpp/format/format.h"

#include <inttypes.h>
#include <stdarg.h>

struct printer {
	FILE *out;
	struct pp_annotation *annotation;
	const struct pp_binary *binary; /* of the function before */
	char *section;
	char *place; /* of the instruction before: its line and inlined calls */
};

static OP_PRINTF(3) void print_line(const struct printer *printer, const struct pp_cell *cells, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	OP_FREE char *text = op_format_list(format, arguments);
	va_end(arguments);
	pp_print_margin(printer->out, &printer->annotation->profile->columns, cells, text);
	fputc('\n', printer->out);
}

static void print_blank(const struct printer *printer)
{
	print_line(printer, NULL, "%s", "");
}

static void print_titles(struct printer *printer, const struct pp_row *row, const struct pp_listing *listing)
{
	const struct odb_image *image = row->binary->image;

	if (printer->binary != row->binary) {
		print_blank(printer);
		if (listing->format)
			print_line(printer, NULL, "%s:     file format %s", image->path, listing->format);
		else
			print_line(printer, NULL,
			           "%s:     its code is not available, so only the sampled addresses are shown",
			           image->path);
		print_blank(printer);
		printer->binary = row->binary;
		op_replace(&printer->section, NULL);
	}
	if (listing->section && (!printer->section || strcmp(printer->section, listing->section) != 0)) {
		print_blank(printer);
		print_line(printer, NULL, "Disassembly of section %s:", listing->section);
		op_replace(&printer->section, xstrdup(listing->section));
	}
	print_blank(printer);

	const struct op_elf *code = row->binary->files.code.elf;
	op_print(printer->out, "%0*" PRIx64 " <%s>:", code && code->header.e_ident[EI_CLASS] == ELFCLASS32 ? 8 : 16,
	         row->has_address ? pp_binary_shown(row->binary, row->address) : 0, row->symbol);
	pp_print_total(printer->out, &printer->annotation->profile->columns,
	               &(struct pp_remark){ row->symbol, false, row->cells });
	fputc('\n', printer->out);
}

/* "demo.c:9", or with inlined calls "demo.c:9 in mix, inlined at demo.c:16". */
static char *describe_place(struct pp_profile *profile, const struct pp_frames *frames)
{
	OP_STRINGS struct op_strings parts = { 0 };

	OP_EACH(frame, frames) {
		bool is_inlined = frame + 1 < frames->items + frames->count;

		op_strings_take(&parts, op_format("%s:%" PRIu64 "%s%s", *frame->file ? lbasename(frame->file) : "?",
		                                  frame->line, is_inlined ? " in " : "",
		                                  is_inlined ? pp_profile_name(profile, frame->function) : ""));
	}
	return op_strings_join(&parts, ", inlined at ");
}

static void print_place(struct printer *printer, const struct pp_row *row, uint64_t address)
{
	struct pp_annotation *annotation = printer->annotation;
	const struct pp_frames *frames = pp_binary_frames(row->binary, address, annotation->inlines);
	OP_FREE char *text = NULL;

	if (!frames->count)
		return;
	char *place = describe_place(annotation->profile, frames);
	bool same = printer->place && strcmp(place, printer->place) == 0;

	op_replace(&printer->place, place);
	if (same)
		return;
	struct pp_source *source = pp_sources_name(annotation->sources, frames->items[0].file);
	if (annotation->source && pp_source_read(annotation->sources, source, row->binary->image))
		text = pp_source_line(source, frames->items[0].line);
	print_line(printer, NULL, "%s%s/* %s */", text ? text : "", text ? " " : "", place);
}

static void print_function(struct printer *printer, const struct pp_row *row, const struct pp_listing *listing)
{
	const struct pp_annotation *annotation = printer->annotation;
	const struct pp_instruction *all = listing->instructions.items;
	size_t count = listing->instructions.count, next_hot = 0, skipped = 0;
	uint64_t shown_until = 0;

	print_titles(printer, row, listing);
	op_replace(&printer->place, NULL);
	for (size_t i = 0; i < count; i++) {
		for (next_hot = OP_MAX(next_hot, i); next_hot < count && !all[next_hot].cells;)
			next_hot++;
		if (next_hot < count && next_hot - i <= annotation->context)
			shown_until = next_hot + 1 + annotation->context;
		if (i >= shown_until) {
			if (!skipped++)
				print_line(printer, NULL, "\t...");
			continue;
		}
		skipped = 0;
		if (annotation->source || annotation->inlines)
			print_place(printer, row, all[i].address);
		print_line(printer, all[i].cells, "%8" PRIx64 ":\t%s", pp_binary_shown(row->binary, all[i].address),
		           all[i].text ? all[i].text : "?");
	}
	if (row->unplaced)
		print_line(printer, row->unplaced, "/* at unknown addresses */");
}

void pp_annotate_assembly(FILE *out, struct pp_annotation *annotation)
{
	PP_DISASSEMBLER struct pp_disassembler disassembler = { .options = annotation->disassembler_options };
	struct printer printer = { .out = out, .annotation = annotation };

	pp_print_preamble(out, annotation);
	OP_EACH(row, &annotation->profile->rows) {
		PP_LISTING struct pp_listing listing;

		pp_listing_init(&listing, &disassembler, annotation->profile, row);
		print_function(&printer, row, &listing);
	}
	free(printer.section);
	free(printer.place);
}
