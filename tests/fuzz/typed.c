/* What people type. */
#include "daemon/config.h"
#include "libpp/spec.h"
#include "tests/fuzz/fuzz.h"

/* Up to three files with a NUL between them: events, unit_masks, and the events of fuzz/other. */
FUZZ_TARGET(event_table)
{
	OP_EVENT_CATALOG struct op_event_catalog catalog = { .is_complete = true };
	struct op_event_spec spec;

	fuzz_write("events/fuzz/table/events", fuzz_part(&in, 0));
	fuzz_write("events/fuzz/table/unit_masks", fuzz_part(&in, 0));
	fuzz_write("events/fuzz/other/events", in);
	if (op_failed(op_event_table_load("fuzz/table", &catalog.table)))
		return false;
	for (size_t i = 0, count = catalog.table.events.count; i < count; i++) {
		const char *name = catalog.table.events.items[i].name;

		REQUIRE(op_event_table_find(&catalog.table, name) != NULL);
		op_failed(op_event_spec_parse(&catalog, name, &spec));
	}
	return true;
}

FUZZ_TARGET(event_spec)
{
	OP_EVENT_CATALOG struct op_event_catalog catalog = { xstrdup("ppc/e500") };
	OP_FREE_ITEMS struct op_event_specs specs = { 0 };
	OP_STRINGS struct op_strings items = { 0 };
	OP_FREE char *list = fuzz_text(in);
	uint64_t taken = 0;

	op_event_list_split(list, &items);
	OP_EACH(item, &items)
		if (op_failed(op_event_specs_add(&specs, &catalog, *item)))
			return false;
	if (op_failed(op_event_specs_place(&specs)))
		return false;
	OP_EACH(spec, &specs) {
		fuzz_touch(spec->name);
		fuzz_touch(spec->mask_description);
		if (!spec->counters)
			continue;
		REQUIRE((spec->counters & ~taken) >> spec->counter & 1);
		taken |= UINT64_C(1) << spec->counter;
	}
	return true;
}

FUZZ_TARGET(settings)
{
	struct opd_options options = { .config = (char *[]){ (char *)"opscope.conf", NULL } };
	OPD_SETTINGS_AUTO struct opd_settings settings = { 0 };
	OPD_CONFIG struct opd_config config = { 0 };

	fuzz_write(*options.config, in);
	OP_ERROR struct op_error *error = opd_settings_read_config(&options, &settings);

	if (!error)
		error = opd_config_init(&config, &settings);
	REQUIRE(!error || strstr(error->message, *options.config));
	return !error;
}

static bool selects_with(const struct op_strings *arguments)
{
	const struct odb_image image = { .kind = ODB_FILE, .path = (char *)"/lib/libc.so.6" };
	const struct odb_event event = { .name = (char *)"cycles", .period = 1000 };
	OP_AUTO(pp_spec_deinit) struct pp_spec spec = { 0 };
	ODB_WINDOW struct odb_window window = { 0 };
	struct odb_context context = { 0 };

	if (op_failed(pp_spec_init(&spec, arguments)))
		return false;
	odb_context_set(&context, ODB_EVENT, odb_window_add_event(&window, &event));
	odb_context_set_text(&window, &context, ODB_APP, "/bin/sh");
	odb_context_set_text(&window, &context, ODB_COMM, "sh");
	odb_context_set(&context, ODB_TID, 7);
	pp_spec_wants(&spec, &window, &image, &context);
	return true;
}

/* One argument a line. */
FUZZ_TARGET(profile_spec)
{
	OP_STRINGS struct op_strings arguments = { 0 };
	OP_STRINGS struct op_strings before = { 0 };
	OP_STRINGS struct op_strings after = { 0 };
	bool compares = false;

	while (in.left)
		op_strings_take(&arguments, fuzz_text(fuzz_part(&in, '\n')));
	return !op_failed(pp_spec_split(&arguments, &before, &after, &compares)) && selects_with(&before) &&
	       selects_with(&after);
}
