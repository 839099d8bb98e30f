#include "daemon/track/copied_text.h"

#include "daemon/track/procfs.h"

#include <unistd.h>

struct suspect {
	struct opd_files *files;
	uint32_t tid;
	uint64_t address;
	struct opd_mapping anonymous;
};

/* `segment` has its run-time address. Yields the part of the suspect that it explains, if the bytes agree. */
static bool is_copy_of(const struct suspect *suspect, const struct opd_map *neighbour, struct op_segment segment,
                       struct opd_mapping *copy)
{
	struct opd_host *host = suspect->files->host;

	copy->start = OP_MAX(segment.vma, suspect->anonymous.start);
	copy->end = OP_MIN(segment.vma + segment.size, suspect->anonymous.end);
	copy->offset = segment.offset + (copy->start - segment.vma);
	if (suspect->address < copy->start || suspect->address >= copy->end)
		return false;
	uint64_t size = OP_MIN(OPD_MAX_COMPARED, copy->end - copy->start);
	uint64_t probes[] = { copy->start, OP_MIN(suspect->address, copy->end - size), copy->end - size };

	for (size_t i = 0; i < OP_COUNT(probes); i++)
		if (!host->has_copy(host, suspect->tid, neighbour,
		                    &(struct op_segment){ copy->offset + (probes[i] - copy->start), probes[i], size }))
			return false;
	return true;
}

static bool find_copy(const struct suspect *suspect, const struct opd_map *neighbour, const struct op_elf *file,
                      struct opd_mapping *copy)
{
	uint64_t page = sysconf(_SC_PAGESIZE);
	OP_FREE_ITEMS struct op_segments code = { 0 };
	GElf_Phdr header;

	op_elf_segments(file, &code);

	/* Segments may share a page of the file, so each one that the neighbour could be is tried. */
	for (int i = 0; i < file->header.e_phnum && gelf_getphdr(file->elf, i, &header); i++) {
		if (header.p_type != PT_LOAD || neighbour->offset < header.p_offset - header.p_offset % page ||
		    neighbour->offset >= header.p_offset + header.p_filesz)
			continue;
		uint64_t bias = neighbour->start - neighbour->offset + header.p_offset - header.p_vaddr;

		OP_EACH(segment, &code)
			if (is_copy_of(suspect, neighbour,
			               (struct op_segment){ segment->offset, segment->vma + bias, segment->size },
			               copy))
				return true;
	}
	return false;
}

static bool reclaim(const struct suspect *suspect, const struct opd_map *neighbour, struct opd_space *space)
{
	if (!neighbour)
		return false;
	struct opd_mapping copy = opd_files_mapping(suspect->files, suspect->tid, neighbour, true);
	OP_ELF struct op_elf *file = NULL;
	bool found = copy.backing->pin >= 0 && !op_failed(op_elf_create(copy.backing->pin, false, &file)) &&
	             find_copy(suspect, neighbour, file, &copy);

	copy.since = suspect->anonymous.since;
	if (found)
		opd_space_map(space, copy);
	else
		opd_mapping_release(&copy);
	return found;
}

void opd_reclaim_copied_text(struct opd_files *files, uint32_t tid, struct opd_space *space, uint64_t address)
{
	struct opd_mapping *mapping = opd_space_find(space, address);
	struct suspect suspect = { files, tid, address, *mapping };
	OPD_LISTED_MAPS struct opd_listed_maps maps = { 0 };
	const struct opd_map *below = NULL, *above = NULL;

	mapping->may_be_copy = false;
	opd_read_maps(files->host, tid, &maps);
	OP_EACH(listed, &maps) {
		if (!opd_is_file_path(listed->map.path) || address - listed->map.start < listed->map.size)
			continue;
		if (listed->map.start < address)
			below = &listed->map;
		else if (!above)
			above = &listed->map;
	}
	if (!reclaim(&suspect, below, space))
		reclaim(&suspect, above, space);
}
