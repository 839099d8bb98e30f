#include "libop/debug_file.h"

#include "libop/file.h"
#include "libop/text.h"

#include <zlib.h>

void op_debug_link_read(const struct op_elf *file, struct op_debug_link *link)
{
	struct op_cursor in = op_elf_section_bytes(file, ".gnu_debuglink");
	const char *name = op_read_string(&in);

	op_read_bytes(&in, -(strlen(name) + 1) % 4);
	link->crc = op_read_uint(&in, 4);
	link->name = in.bad || !*name ? NULL : lbasename(name);
}

bool op_debug_alt_link(const struct op_elf *file, struct op_debug_link *link)
{
	struct op_cursor in = op_elf_section_bytes(file, ".gnu_debugaltlink");

	*link = (struct op_debug_link){ .name = op_read_string(&in) };
	if (in.bad || in.left < 2 || in.left > OP_IDENTITY_MAX)
		return false;
	link->build_id = (struct op_identity){ .kind = OP_IDENTITY_BUILD_ID, .size = in.left };
	memcpy(link->build_id.bytes, in.at, in.left);
	return true;
}

char *op_build_id_path(const char *root, const struct op_identity *build_id, const char *suffix)
{
	struct op_identity_text hex = op_identity_hex(build_id);

	return op_format("%s/.build-id/%.2s/%s%s", root, hex.text, hex.text + 2, suffix);
}

static void add_place(struct op_strings *places, char *owned)
{
	OP_FREE char *normal = op_normal_path(owned);

	op_note(places, "%s", normal);
	free(owned);
}

/* Without a link, the usual name is tried: only a build ID can then vouch for the file. */
static char *file_name(const char *path, const struct op_debug_link *link)
{
	return link->name ? xstrdup(link->name) : link->build_id.kind ? op_format("%s.debug", lbasename(path)) : NULL;
}

void op_debug_places_under(const char *root, const char *path, const struct op_debug_link *link,
                           struct op_strings *places)
{
	OP_FREE char *directory = op_parent_path(path);
	OP_FREE char *name = file_name(path, link);

	if (link->build_id.kind)
		add_place(places, op_build_id_path(root, &link->build_id, ".debug"));
	if (name)
		add_place(places, op_format("%s/%s/%s", root, directory, name));
	/* Packages made before /lib moved to /usr/lib still put their debug files under the old name. */
	if (name && strcmp(root, OP_DEBUG_ROOT) == 0 && op_after(directory, "/usr/"))
		add_place(places, op_format("%s/%s/%s", root, directory + 5, name));
}

void op_debug_places(const char *path, const struct op_debug_link *link, struct op_strings *places)
{
	OP_FREE char *directory = op_parent_path(path);
	OP_FREE char *name = file_name(path, link);

	if (!name || *path != '/') {
		if (link->build_id.kind)
			add_place(places, op_build_id_path(OP_DEBUG_ROOT, &link->build_id, ".debug"));
		return;
	}
	op_debug_places_under(OP_DEBUG_ROOT, path, link, places);
	add_place(places, op_format("%s/%s", directory, name));
	add_place(places, op_format("%s/.debug/%s", directory, name));
	for (char *slash = directory + strlen(directory); slash && slash > directory; slash = strrchr(directory, '/')) {
		*slash = 0;
		OP_FREE char *root = op_format("%s/lib/debug", directory);

		op_debug_places_under(root, path, link, places);
	}
}

static struct op_error *add_to_crc(void *crc, uint64_t offset, const void *bytes, size_t size)
{
	*(uLong *)crc = crc32(*(uLong *)crc, bytes, size);
	return NULL;
}

struct op_error *op_debug_verify(const struct op_debug_link *link, const struct op_elf *candidate)
{
	struct op_identity found;
	uLong crc = 0;

	if (link->build_id.kind && op_elf_build_id(candidate, &found))
		return op_identity_equal(&found, &link->build_id)
		               ? NULL
		               : op_fail("another build: its build ID is %s", op_identity_hex(&found).text);
	if (!link->name)
		return op_fail("it has no build ID to check");
	OP_TRY(op_read_chunks(candidate->fd, 0, candidate->size, add_to_crc, &crc));
	return crc == link->crc ? NULL : op_fail("another build: its CRC is %08lx, not %08x", crc, link->crc);
}
