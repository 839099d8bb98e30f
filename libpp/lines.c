#include "libpp/lines.h"

#include "libop/file.h"
#include "libop/intern.h"
#include "libop/text.h"
#include "libpp/debug_sections.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum { MAX_NESTING = 256 };

struct extent {
	uint64_t start, end;
	uint64_t reach; /* the furthest end of this extent and those before it */
	size_t index;
};

struct extents {
	struct extent *items;
	size_t count, room;
};

struct unit {
	Dwarf_Die die;       /* has the line table; for split DWARF, the skeleton */
	uint64_t dead_below; /* the lines of functions that the linker dropped lie from 0 to here */
	bool indexed;
	OP_VEC(Dwarf_Die) functions;
	struct extents code; /* of the functions */
};

struct pp_lines {
	Dwarf *dwarf, *shared;
	struct op_strings *notes;
	struct op_strings unpacked; /* sections that we decompressed */
	OP_VEC(struct unit) units;
	struct extents code;        /* of the units */
	struct op_intern raw_paths; /* libdw's pointers; parallel to paths */
	struct op_strings paths;
};

static int compare_extents(const void *first, const void *second)
{
	const struct extent *a = first, *b = second;

	return a->start != b->start ? OP_COMPARE(a->start, b->start) : OP_COMPARE(b->index, a->index);
}

static void sort_extents(struct extents *extents)
{
	uint64_t reach = 0;

	OP_SORT_BY(extents, start, compare_extents);
	OP_EACH(extent, extents)
		extent->reach = reach = OP_MAX(reach, extent->end);
}

static const struct extent *find_extent(const struct extents *extents, uint64_t address)
{
	for (size_t rank = OP_RANK(extents, start, address); rank && extents->items[rank - 1].reach > address; rank--)
		if (extents->items[rank - 1].end > address)
			return &extents->items[rank - 1];
	return NULL;
}

/* Returns the end of the longest range that the linker dropped, and so left at address 0. */
static uint64_t add_extents(struct extents *extents, Dwarf_Die *die, size_t index)
{
	Dwarf_Addr base, start, end;
	uint64_t dead_below = 0;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		if (start > 1)
			*OP_PUSH(extents) = (struct extent){ start, end, 0, index };
		else
			dead_below = OP_MAX(dead_below, end);
	}
	return dead_below;
}

struct op_error *pp_lines_create(const struct op_elf *file, const struct op_elf *shared, struct op_strings *notes,
                                 struct pp_lines **lines)
{
	struct pp_lines *made = xcalloc(1, sizeof(*made));
	Dwarf_Die die;
	uint8_t type;

	made->notes = notes;
	pp_unpack_debug_sections(file, &made->unpacked);
	made->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	if (made->dwarf && shared) {
		pp_unpack_debug_sections(shared, &made->unpacked);
		made->shared = dwarf_begin_elf(shared->elf, DWARF_C_READ, NULL);
		dwarf_setalt(made->dwarf, made->shared);
	}
	if (!made->dwarf || (shared && !made->shared)) {
		pp_lines_destroy(made);
		return op_fail("%s", dwarf_errmsg(-1));
	}
	/* Not .debug_aranges, which clang leaves out. */
	for (Dwarf_CU *unit = NULL; dwarf_get_units(made->dwarf, unit, &unit, NULL, &type, &die, NULL) == 0;) {
		if (type != DW_UT_compile && type != DW_UT_skeleton)
			continue;
		uint64_t dead_below = add_extents(&made->code, &die, made->units.count);

		*OP_PUSH(&made->units) = (struct unit){ .die = die, .dead_below = dead_below };
	}
	sort_extents(&made->code);
	*lines = made;
	return NULL;
}

void pp_lines_destroy(struct pp_lines *lines)
{
	if (!lines)
		return;
	OP_EACH(unit, &lines->units) {
		free(unit->functions.items);
		free(unit->code.items);
	}
	free(lines->units.items);
	free(lines->code.items);
	dwarf_end(lines->dwarf);
	dwarf_end(lines->shared);
	op_strings_deinit(&lines->unpacked);
	op_strings_deinit(&lines->paths);
	op_intern_deinit(&lines->raw_paths);
	free(lines);
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *full_path(struct pp_lines *lines, struct unit *unit, const char *raw)
{
	if (!raw)
		return "";
	uint32_t index = op_intern(&lines->raw_paths, (const void *)&raw, sizeof(raw));

	if (index == lines->paths.count) {
		const char *directory = *raw == '/' ? NULL : text_of(&unit->die, DW_AT_comp_dir);
		const char *rest = directory ? op_after(raw, directory) : NULL;
		OP_FREE char *joined =
			directory && !(rest && *rest == '/') ? op_format("%s/%s", directory, raw) : xstrdup(raw);

		op_strings_take(&lines->paths, op_normal_path(joined));
	}
	return lines->paths.items[index];
}

static void index_functions(struct unit *unit, Dwarf_Die *parent, unsigned depth)
{
	Dwarf_Die die;

	for (int end = depth < MAX_NESTING ? dwarf_child(parent, &die) : 1; !end; end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);
		size_t before = unit->code.count;

		if (tag == DW_TAG_subprogram)
			add_extents(&unit->code, &die, unit->functions.count);
		if (unit->code.count > before)
			*OP_PUSH(&unit->functions) = die;
		if (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
		    tag == DW_TAG_lexical_block || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
		    tag == DW_TAG_union_type)
			index_functions(unit, &die, depth + 1);
	}
}

static void index_unit(struct pp_lines *lines, struct unit *unit)
{
	Dwarf_Die split = { 0 };
	uint8_t type = 0;

	unit->indexed = true;
	dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
	if (type == DW_UT_skeleton && !split.addr) {
		const char *name = text_of(&unit->die, DW_AT_dwo_name);

		op_note(lines->notes, "warning: inlined calls are not shown for want of the side file %s",
		        full_path(lines, unit, name ? name : text_of(&unit->die, DW_AT_GNU_dwo_name)));
		return;
	}
	index_functions(unit, type == DW_UT_skeleton ? &split : &unit->die, 0);
	sort_extents(&unit->code);
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value = 0;

	dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
	return value;
}

/* Names the last frame after the inlined call, and adds a frame for the place of the call. */
static void add_call(struct pp_lines *lines, struct unit *unit, Dwarf_Die *call, struct pp_frames *frames)
{
	const char *name = text_of(call, DW_AT_linkage_name), *file = NULL;
	struct odb_frame *inner = &frames->items[frames->count - 1];
	uint64_t address = inner->address;
	Dwarf_Files *files;

	name = name ? name : text_of(call, DW_AT_MIPS_linkage_name);
	name = name ? name : text_of(call, DW_AT_name);
	inner->function = name && *name ? name : "(unnamed inline function)";
	if (dwarf_hasattr(call, DW_AT_call_file) && dwarf_getsrcfiles(&unit->die, &files, NULL) == 0)
		file = dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL);
	*OP_PUSH(frames) =
		(struct odb_frame){ address, number_of(call, DW_AT_call_line), "", full_path(lines, unit, file) };
}

/* Adds the calls inside `scope` that hold the address, innermost first. */
static bool add_calls(struct pp_lines *lines, struct unit *unit, Dwarf_Die *scope, uint64_t address, unsigned depth,
                      struct pp_frames *frames)
{
	Dwarf_Die die;

	for (int end = depth < MAX_NESTING ? dwarf_child(scope, &die) : 1; !end; end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) > 0) {
			add_calls(lines, unit, &die, address, depth + 1, frames);
			add_call(lines, unit, &die, frames);
			return true;
		}
		/* A block's own ranges may be missing, or not cover its children's. */
		if ((tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block) &&
		    add_calls(lines, unit, &die, address, depth + 1, frames))
			return true;
	}
	return false;
}

void pp_lines_find(struct pp_lines *lines, uint64_t address, bool inlines, struct pp_frames *frames)
{
	const struct extent *extent = find_extent(&lines->code, address);
	struct unit *unit = extent ? &lines->units.items[extent->index] : NULL;
	int number = 0;

	if (!unit)
		return;
	/* libdw sorts the dropped functions' rows in among the live ones, and either might answer. */
	Dwarf_Line *row = address < unit->dead_below ? NULL : dwarf_getsrc_die(&unit->die, address);
	if (row)
		dwarf_lineno(row, &number);
	*OP_PUSH(frames) = (struct odb_frame){ address, OP_MAX(number, 0), "",
		                               full_path(lines, unit, row ? dwarf_linesrc(row, NULL, NULL) : NULL) };
	if (!inlines)
		return;
	if (!unit->indexed)
		index_unit(lines, unit);
	if ((extent = find_extent(&unit->code, address)))
		add_calls(lines, unit, &unit->functions.items[extent->index], address, 0, frames);
}
