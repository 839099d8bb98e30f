#include "daemon/shelf.h"

#include "daemon/log.h"
#include "libop/file.h"

#include <fcntl.h>
#include <unistd.h>

enum { MAX_WAITING = 8, MAX_UNKEPT = 4096 };
/* Any user can map a huge sparse file, and the keeper must not spend minutes on it. */
#define MAX_WHOLE_FILE (UINT64_C(1) << 30)

bool opd_same_content(const struct stat *before, const struct stat *after)
{
	bool deleted = !after->st_nlink && before->st_nlink;

	return before->st_ino == after->st_ino && before->st_size == after->st_size &&
	       op_nanoseconds(before->st_mtim) == op_nanoseconds(after->st_mtim) &&
	       (deleted || op_nanoseconds(before->st_ctim) == op_nanoseconds(after->st_ctim));
}

static bool has_changed(const struct opd_shelf_item *item)
{
	struct stat now;

	return item->may_change && (fstat(item->fd, &now) || !opd_same_content(&item->status, &now));
}

static void item_deinit(struct opd_shelf_item *item)
{
	opd_image_release(item->image);
	op_cleanup_close(&item->fd);
	odb_names_deinit(&item->names);
}

static void identify(const struct opd_shelf_item *item)
{
	struct odb_image *record = &item->image->record;
	OP_ELF struct op_elf *file = NULL;
	OP_ERROR struct op_error *error = op_elf_create(item->fd, false, &file);

	if (!error && file->size > MAX_WHOLE_FILE && !op_elf_build_id(file, &record->identity))
		error = op_fail("it has no build ID, and is larger than the limit of %s for hashing",
		                op_format_size(MAX_WHOLE_FILE).text);
	if (!error)
		error = odb_image_describe(record, file);
	if (has_changed(item)) {
		op_error_clear(&error);
		error = op_fail("its file changed while it was read");
		item->image->spoilt = true;
	}
	if (error) {
		record->identity = (struct op_identity){ 0 };
		record->segments.count = record->size = record->symbols_hash = 0;
		record->problem = xstrdup(error->message);
	}
}

static bool is_kept(const struct opd_shelf *shelf, const struct odb_image *image, enum odb_kept_kind kind)
{
	return faccessat(shelf->store->images, odb_kept_name(image, kind).text, F_OK, 0) == 0;
}

static struct op_error *keep_as(const struct opd_shelf *shelf, const struct opd_shelf_item *item,
                                enum odb_kept_kind kind, enum odb_worth worth)
{
	const struct odb_image *image = &item->image->record;
	OP_NEW_FILE struct op_new_file out = { 0 };
	OP_ELF struct op_elf *file = NULL;

	if (is_kept(shelf, image, kind) || is_kept(shelf, image, ODB_KEPT_WHOLE) || has_changed(item))
		return NULL;
	/* Room for a whole copy is made beforehand, since that may be large. Its true size is known only after. */
	if (worth == ODB_SPARE_COPY && !odb_retention_admit(shelf->retention, worth, image->size)) {
		opd_log("no copy of %s is kept, only its names: it does not fit --max-size", image->path);
		return NULL;
	}
	OP_TRY(op_new_file_init(&out, shelf->store->images, odb_store_file_mode(shelf->store)));
	if (item->fd >= 0)
		OP_TRY(op_elf_create(item->fd, false, &file));
	OP_TRY(file ? odb_kept_write(file, kind, out.fd) : odb_names_write(&item->names, out.fd));
	if (worth != ODB_SPARE_COPY &&
	    !odb_retention_admit(shelf->retention, worth, odb_disk_bytes(out.dir, out.aside))) {
		opd_log("the names of %s are not kept: they do not fit --max-size", image->path);
		return NULL;
	}
	return has_changed(item) ? NULL : op_new_file_commit(&out, odb_kept_name(image, kind).text);
}

static struct op_error *keep(const struct opd_shelf *shelf, const struct opd_shelf_item *item)
{
	const struct odb_image *image = &item->image->record;
	bool whole = (shelf->keep == OPD_KEEP_FULL || (shelf->keep == OPD_KEEP_AUTO && !item->at_path)) &&
	             image->size <= MAX_WHOLE_FILE;

	if (!image->identity.kind || (image->kind == ODB_FILE && shelf->keep == OPD_KEEP_NONE))
		return NULL;
	if (item->fd < 0)
		return keep_as(shelf, item, ODB_KEPT_SYMBOLS, ODB_KERNELS_NAMES);
	if (image->kind == ODB_VDSO)
		return keep_as(shelf, item, ODB_KEPT_WHOLE, ODB_ONLY_NAMES);
	/* A whole copy may have to go, and then the outline is what is left. */
	if (!whole || shelf->retention->policy.max_size)
		OP_TRY(keep_as(shelf, item, ODB_KEPT_OUTLINE, ODB_ONLY_NAMES));
	return whole ? keep_as(shelf, item, ODB_KEPT_WHOLE, ODB_SPARE_COPY) : NULL;
}

void opd_shelf_add(struct opd_shelf *shelf, struct opd_shelf_item *item)
{
	if (item->fd >= 0)
		identify(item);
	*OP_PUSH(&shelf->in_use) = opd_image_retain(item->image);
	OP_ERROR struct op_error *error = keep(shelf, item);

	/* A spoilt image is looked at again at its next sample. */
	if (has_changed(item))
		item->image->spoilt = true;
	if (error)
		opd_log("cannot keep the names of %s in %s: %s", item->image->record.path, shelf->store->path,
		        error->message);
	/* The kernel's names exist nowhere else, so they always wait. */
	if (error && (item->fd < 0 || shelf->waiting.count < MAX_WAITING)) {
		*OP_PUSH(&shelf->waiting) = *item;
		return;
	}
	if (error && shelf->unkept.count < MAX_UNKEPT)
		*OP_PUSH(&shelf->unkept) = opd_image_retain(item->image);
	item_deinit(item);
}

void opd_shelf_sweep(struct opd_shelf *shelf)
{
	size_t left = 0;

	OP_EACH(image, &shelf->in_use) {
		if ((*image)->references > 1)
			shelf->in_use.items[left++] = *image;
		else
			opd_image_release(*image);
	}
	shelf->in_use.count = left;
}

void opd_shelf_retry(struct opd_shelf *shelf)
{
	size_t left = 0;

	OP_EACH(item, &shelf->waiting) {
		if (op_failed(keep(shelf, item)))
			shelf->waiting.items[left++] = *item;
		else
			item_deinit(item);
	}
	shelf->waiting.count = left;
	if (left)
		return;
	OP_EACH(image, &shelf->unkept)
		(*image)->spoilt = true;
	opd_images_deinit(&shelf->unkept);
}

void opd_shelf_deinit(struct opd_shelf *shelf)
{
	OP_EACH(item, &shelf->waiting)
		item_deinit(item);
	free(shelf->waiting.items);
	opd_images_deinit(&shelf->in_use);
	opd_images_deinit(&shelf->unkept);
}
