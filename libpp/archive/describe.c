#include "libpp/archive/describe.h"

#include "libpp/format/format.h"

#include <inttypes.h>

void pp_describe_machine(FILE *out, const struct pp_profile *profile)
{
	OP_EACH(fact, &profile->window->facts)
		op_print_line(out, "%s: %s", fact->name, fact->value);
	OP_EACH(host, &profile->input->hosts)
		OP_EACH(fact, &host->facts)
			if (!op_facts_get(&profile->window->facts, fact->name))
				op_print_line(out, "%s of %s: %s", fact->name, pp_host_name(host), fact->value);
	fputc('\n', out);
	pp_print_header(out, profile, "");
}

void pp_describe_images(FILE *out, const struct pp_profile *profile)
{
	op_print_line(out, "%10s %10s  %-48s %s", "samples", "unnamed", "identity", "image");
	for (size_t i = 0; i < profile->window->databases.count; i++) {
		const struct odb_image *image = profile->binaries[i].image;
		OP_FREE char *identity =
			image->identity.kind
				? op_format("%s:%s", image->identity.kind == OP_IDENTITY_BUILD_ID ? "build" : "xxh128",
		                            op_identity_hex(&image->identity).text)
				: xstrdup("-");

		op_print_line(out, "%10" PRIu64 " %10" PRIu64 "  %-48s %s", profile->coverage[i].samples,
		              profile->coverage[i].unnamed, identity, image->path);
	}
}

static int compare_mappings(const void *first, const void *second)
{
	const struct odb_mapping *a = first, *b = second;

	return a->app != b->app   ? OP_COMPARE(a->app, b->app)
	       : a->pid != b->pid ? OP_COMPARE(a->pid, b->pid)
	                          : OP_COMPARE(a->start, b->start);
}

void pp_describe_maps(FILE *out, const struct pp_profile *profile)
{
	const struct odb_window *window = profile->window;
	OP_VEC(struct odb_mapping) mappings = { 0 };

	for (size_t i = 0; i < op_intern_count(&window->mappings); i++)
		*OP_PUSH(&mappings) = *(const struct odb_mapping *)op_intern_key(&window->mappings, i);
	OP_SORT(&mappings, compare_mappings);
	op_print_line(out, "The mappings that had samples: run-time range, file offset, image.");
	OP_EACH(mapping, &mappings) {
		const char *app = op_intern_key(&window->texts, mapping->app);

		if (mapping == mappings.items || mapping[-1].app != mapping->app || mapping[-1].pid != mapping->pid) {
			fputc('\n', out);
			if (mapping->pid)
				op_print_line(out, "Process %" PRIu64 ": %s", mapping->pid, app);
			else
				op_print_line(out, "Further processes, with sizes but no addresses: %s", app);
		}
		op_print_line(out, "  %08" PRIx64 "-%08" PRIx64 " %08" PRIx64 " %s", mapping->start,
		              mapping->start + mapping->size, mapping->offset,
		              window->databases.items[mapping->image].image.path);
	}
	free(mappings.items);
}

void pp_describe_kernel(FILE *out, const struct pp_profile *profile)
{
	op_print_line(out, "Text symbols from kallsyms: offset, size, name. Offsets count from _text, or from a "
	                   "module's first symbol.");
	for (size_t i = 0; i < profile->window->databases.count; i++) {
		struct pp_binary *binary = &profile->binaries[i];

		if (binary->image->kind != ODB_KERNEL && binary->image->kind != ODB_MODULE)
			continue;
		fputc('\n', out);
		op_print_line(out, "%s %s", binary->image->path, op_identity_hex(&binary->image->identity).text);
		OP_EACH(symbol, &pp_binary_symbols(binary)->symbols)
			op_print_line(out, "%08" PRIx64 " %06" PRIx64 " %s", symbol->start, symbol->size, symbol->name);
	}
}
