#include "libpp/debug_sections.h"

#include "libop/text.h"
#include "libpp/parallel.h"

#include <libdeflate.h>
#include <zstd.h>

enum { COMPRESSED_WITH_ZSTD = 2 };
#define MAX_SECTION (UINT64_C(4) << 30)

struct job {
	Elf_Scn *section;
	GElf_Chdr packing;
	struct op_cursor packed;
	char *content;
	bool is_whole;
};

static void unpack(void *self)
{
	struct job *job = self;
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	size_t size = job->packing.ch_size;

	if (job->packing.ch_type == COMPRESSED_WITH_ZSTD)
		job->is_whole = ZSTD_decompress(job->content, size, job->packed.at, job->packed.left) == size;
	else if (job->packing.ch_type == ELFCOMPRESS_ZLIB && inflater)
		job->is_whole = libdeflate_zlib_decompress(inflater, job->packed.at, job->packed.left, job->content,
		                                           size, NULL) == LIBDEFLATE_SUCCESS;
	libdeflate_free_decompressor(inflater);
}

static int compare_sizes(const void *a, const void *b)
{
	return OP_COMPARE(((const struct job *)b)->packed.left, ((const struct job *)a)->packed.left);
}

static bool is_needless(const char *name)
{
	static const char *const prefixes[] = { ".debug_loc", ".debug_mac", ".debug_pub", ".debug_aranges" };

	for (size_t i = 0; i < OP_COUNT(prefixes); i++)
		if (op_after(name, prefixes[i]))
			return true;
	return false;
}

static void hand_over(const struct job *job)
{
	Elf_Data *data = elf_getdata(job->section, NULL);
	GElf_Shdr header;

	gelf_getshdr(job->section, &header);
	data->d_buf = job->content;
	data->d_size = header.sh_size = job->packing.ch_size;
	data->d_type = ELF_T_BYTE;
	header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	gelf_update_shdr(job->section, &header);
}

void pp_unpack_debug_sections(const struct op_elf *file, struct op_strings *contents)
{
	size_t skip = gelf_getclass(file->elf) == ELFCLASS64 ? sizeof(Elf64_Chdr) : sizeof(Elf32_Chdr);
	OP_FREE_ITEMS OP_VEC(struct job) jobs = { 0 };
	GElf_Shdr header;
	GElf_Chdr packing;

	for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at)) && gelf_getshdr(at, &header);) {
		if (!(header.sh_flags & SHF_COMPRESSED))
			continue;
		if (is_needless(op_elf_section_name(file, &header))) {
			header.sh_name = 0;
			gelf_update_shdr(at, &header);
		} else if (gelf_getchdr(at, &packing) && packing.ch_size <= MAX_SECTION) {
			Elf_Data *data = elf_getdata(at, NULL);
			struct job *job = OP_PUSH(&jobs);

			*job = (struct job){ at, packing,
				             op_cursor_over((char *)data->d_buf + skip, data->d_size - skip, false),
				             xmalloc(packing.ch_size) };
			op_strings_take(contents, job->content);
		}
	}
	OP_SORT(&jobs, compare_sizes);
	PP_IN_PARALLEL(&jobs, unpack);
	OP_EACH(job, &jobs)
		if (job->is_whole)
			hand_over(job);
}
