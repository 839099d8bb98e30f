#include "libpp/annotate/instruction_set.h"

#include "libop/text.h"

#include <dlfcn.h>

/* SPE's opcodes are AltiVec's on other cores, and few files are marked as using it. */
static const char *powerpc_options(const char *cpu)
{
	static const char *const cores[][2] = { { "e500", "e500,any" },
		                                { "e500v2", "e500x2,any" },
		                                { "e500mc", "e500mc,any" },
		                                { "e5500", "e5500,any" },
		                                { "e6500", "e6500,any" } };

	for (size_t i = 0; cpu && i < OP_COUNT(cores); i++)
		if (strcspn(cpu, ", ") == strlen(cores[i][0]) && op_after(cpu, cores[i][0]))
			return cores[i][1];
	return NULL;
}

/* Debian builds ARC's apart from the rest. It must be of the version that we were built with, and stays loaded. */
static disassembler_ftype load_arc(bool big_endian, unsigned long variant)
{
	Dl_info ours;
	const char *name = dladdr(dlsym(RTLD_NEXT, "disassembler"), &ours) ? lbasename(ours.dli_fname) : "";
	OP_FREE char *sibling =
		op_format("%.*s-arc.so", strrchr(name, '-') ? (int)(strrchr(name, '-') - name) : 0, name);
	/* Its symbols have the names of those that we link, so it gets a namespace of its own. */
	static Lmid_t space = LM_ID_NEWLM;
	void *library = dlmopen(space, sibling, RTLD_NOW);
	__typeof__(disassembler) *choose = library ? dlsym(library, "disassembler") : NULL;

	if (library)
		dlinfo(library, RTLD_DI_LMID, &space);
	return choose ? choose(bfd_arch_arc, big_endian, variant, NULL) : NULL;
}

/* A function's symbol is odd if it is Thumb code. Where there is none, the entry point has to do. */
static bool is_thumb(const struct op_elf *file, uint64_t address)
{
	GElf_Shdr header;
	Elf_Scn *section = op_elf_section_of_type(file, SHT_SYMTAB, &header);
	Elf_Data *table = elf_getdata(section ? section : op_elf_section_of_type(file, SHT_DYNSYM, &header), NULL);
	GElf_Sym symbol;

	for (int i = 1; table && gelf_getsym(table, i, &symbol); i++)
		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
		    address - (symbol.st_value & ~UINT64_C(1)) < symbol.st_size)
			return symbol.st_value & 1;
	return file->header.e_entry & 1;
}

/* The user's come last, and so overrule ours. */
static void add_options(struct pp_instruction_set *set, disassemble_info *info, const char *options)
{
	const char *ours = info->disassembler_options;

	if (!options)
		return;
	op_replace(&set->options, op_format("%s%s%s", ours ? ours : "", ours ? "," : "", options));
	info->disassembler_options = set->options;
}

struct pp_instruction_set pp_instruction_set_init(disassemble_info *info, bfd *object, const struct op_elf *file,
                                                  uint64_t address, const char *cpu, const char *options,
                                                  struct op_strings *notes)
{
	unsigned machine = file->header.e_machine;
	bool is_arc = machine == EM_ARCV2 || machine == EM_ARC_COMPACT;
	struct pp_instruction_set set = { disassembler(bfd_get_arch(object), bfd_big_endian(object),
		                                       bfd_get_mach(object), object) };

	info->flavour = bfd_get_flavour(object);
	info->arch = bfd_get_arch(object);
	info->mach = bfd_get_mach(object);
	info->endian = info->endian_code = info->display_endian =
		bfd_big_endian(object) ? BFD_ENDIAN_BIG : BFD_ENDIAN_LITTLE;
	if (machine == EM_PPC || machine == EM_PPC64)
		info->disassembler_options = powerpc_options(cpu);
	if (machine == EM_ARM)
		info->disassembler_options = is_thumb(file, address) ? "force-thumb" : "no-force-thumb";
	add_options(&set, info, options);
	disassemble_init_for_target(info);
	if (is_arc && !set.decode) {
		info->mach = machine == EM_ARCV2 ? bfd_mach_arc_arcv2 : bfd_mach_arc_arc700;
		info->disassembler_options = machine == EM_ARCV2 ? "cpu=hs38_linux" : "cpu=arc700";
		set.decode = load_arc(bfd_big_endian(object), info->mach);
		set.is_foreign = true;
		add_options(&set, info, options);
	}
	if (!set.decode && is_arc)
		op_note(notes, "warning: ARC's instructions need its own libopcodes; on Debian, install "
		               "binutils-arc-linux-gnu");
	else if (!set.decode)
		op_note(notes,
		        "warning: libopcodes has no disassembler for ELF machine %u, so only addresses are shown",
		        machine);
	return set;
}

void pp_instruction_set_deinit(const struct pp_instruction_set *set, disassemble_info *info)
{
	if (!set->is_foreign)
		disassemble_free_target(info);
	free(set->options);
}
