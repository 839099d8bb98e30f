#include "libpp/debug_sections.h"

#include "libop/text.h"

#include <libdeflate.h>
#include <pthread.h>
#include <zstd.h>

enum { COMPRESSED_WITH_ZSTD = 2, WORTH_A_THREAD = 1 << 20, MAX_THREADS = 32 };
#define MAX_SECTION (UINT64_C(4) << 30)

struct job {
	Elf_Scn *section;
	GElf_Chdr packing;
	struct op_cursor packed;
	char *content;
	pthread_t thread;
	bool has_thread, is_whole;
};

static void *unpack(void *self)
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
	return NULL;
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
	OP_EACH(job, &jobs)
		job->has_thread = job->packing.ch_size >= WORTH_A_THREAD && jobs.count < MAX_THREADS &&
		                  pthread_create(&job->thread, NULL, unpack, job) == 0;
	OP_EACH(job, &jobs)
		if (!job->has_thread)
			unpack(job);
	OP_EACH(job, &jobs) {
		if (job->has_thread)
			pthread_join(job->thread, NULL);
		if (job->is_whole)
			hand_over(job);
	}
}
