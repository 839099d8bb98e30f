/* A pass over the unwind tables. libdw walks the entries, but leaves their addresses and instructions encoded. */
#include "libop/elf_file.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum { MAX_REGISTER = 2047, MAX_STATES = 32 };

struct table {
	const struct op_elf *file;
	Elf_Data *data;
	uint64_t vma;
	bool is_eh_frame;
	bool has_lengths; /* the last CIE's entries say how long their augmentation is */
};

static struct op_cursor cursor_for(const struct table *table, const uint8_t *start, size_t size)
{
	return op_cursor_over(start, size, table->file->header.e_ident[EI_DATA] == ELFDATA2MSB);
}

static uint64_t read_encoded(const struct table *table, struct op_cursor *in, unsigned encoding)
{
	bool wide = table->file->header.e_ident[EI_CLASS] == ELFCLASS64;

	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return op_read_uint(in, wide ? 8 : 4);
	case DW_EH_PE_udata2:
		return op_read_uint(in, 2);
	case DW_EH_PE_sdata2:
		return (int16_t)op_read_uint(in, 2);
	case DW_EH_PE_udata4:
		return op_read_uint(in, 4);
	case DW_EH_PE_sdata4:
		return (int32_t)op_read_uint(in, 4);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return op_read_uint(in, 8);
	default:
		in->bad = true;
		return 0;
	}
}

/* How the entries that use the CIE at `offset` encode addresses. */
static unsigned address_encoding(struct table *table, Dwarf_Off offset)
{
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	if (dwarf_next_cfi(table->file->header.e_ident, table->data, table->is_eh_frame, offset, &next, &entry) ||
	    !dwarf_cfi_cie_p(&entry))
		return DW_EH_PE_omit;
	struct op_cursor in = cursor_for(table, entry.cie.augmentation_data, entry.cie.augmentation_data_size);
	table->has_lengths = *entry.cie.augmentation == 'z';
	for (const char *letter = entry.cie.augmentation; *letter; letter++) {
		if (*letter == 'R')
			return op_read_uint(&in, 1);
		if (*letter == 'L')
			op_read_uint(&in, 1);
		else if (*letter == 'P')
			read_encoded(table, &in, op_read_uint(&in, 1));
	}
	return DW_EH_PE_absptr;
}

/* Each instruction's operands: a register, a number, a block, an address, or so many bytes. */
static const char *operands_of(unsigned code)
{
	static const char *const plain[] = { "",   "a", "1", "2", "4",  "rn", "r",  "r", "r",  "rr", "",  "",
		                             "rn", "r", "n", "b", "rb", "rn", "rn", "n", "rn", "rn", "rb" };

	if (code >= DW_CFA_advance_loc)
		return (code & 0xc0) == DW_CFA_offset ? "n" : "";
	if (code < OP_COUNT(plain))
		return plain[code];
	return code == DW_CFA_GNU_args_size                  ? "n"
	       : code == DW_CFA_GNU_negative_offset_extended ? "rn"
	       : code == DW_CFA_MIPS_advance_loc8            ? "8"
	                                                     : "";
}

static bool is_modest(const struct table *table, struct op_cursor in, unsigned encoding)
{
	for (unsigned states = 0; in.left;) {
		unsigned code = op_read_uint(&in, 1);

		states += (code == DW_CFA_remember_state) - (code == DW_CFA_restore_state && states);
		for (const char *operand = operands_of(code); *operand; operand++) {
			uint64_t value = *operand == 'a'   ? read_encoded(table, &in, encoding)
			                 : *operand <= '8' ? op_read_uint(&in, *operand - '0')
			                                   : op_read_varint(&in);

			if (*operand == 'b')
				op_read_bytes(&in, value);
			if (*operand == 'r' && value > MAX_REGISTER)
				return false;
		}
		if (states > MAX_STATES)
			return false;
	}
	return true;
}

/* Adds the entry's bounds or, without `bounds`, checks its instructions. */
static bool read_entry(const struct table *table, const Dwarf_FDE *entry, unsigned encoding, struct op_ranges *bounds)
{
	struct op_cursor in = cursor_for(table, entry->start, entry->end - entry->start);
	uint64_t start = read_encoded(table, &in, encoding), size = read_encoded(table, &in, encoding);

	if (!bounds) {
		op_read_bytes(&in, table->has_lengths ? op_read_varint(&in) : 0);
		return is_modest(table, in, encoding);
	}
	if ((encoding & 0xf0) == DW_EH_PE_pcrel)
		start += table->vma + (entry->start - (const uint8_t *)table->data->d_buf);
	else if (encoding & 0xf0)
		return true;
	if (table->file->header.e_ident[EI_CLASS] == ELFCLASS32)
		start &= UINT32_MAX;
	/* The linker leaves the functions that it discarded at address 0. */
	if (!in.bad && start && start + size > start)
		*OP_PUSH(bounds) = (struct op_range){ start, start + size };
	return true;
}

static bool read_table(const struct op_elf *file, const char *name, bool is_eh_frame, struct op_ranges *bounds)
{
	GElf_Shdr header;
	Elf_Scn *section = op_elf_section(file, name, &header);

	if (!section || (header.sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0))
		return true;
	struct table table = { file, elf_getdata(section, NULL), header.sh_addr, is_eh_frame };
	Dwarf_Off last_cie = (Dwarf_Off)-1, next;
	unsigned encoding = DW_EH_PE_omit;
	Dwarf_CFI_Entry entry;
	bool modest = true;

	for (Dwarf_Off at = 0; modest && table.data && table.data->d_buf; at = next) {
		if (dwarf_next_cfi(file->header.e_ident, table.data, is_eh_frame, at, &next, &entry))
			break;
		if (dwarf_cfi_cie_p(&entry)) {
			const uint8_t *code = entry.cie.initial_instructions;

			modest = bounds ||
			         is_modest(&table, cursor_for(&table, code, entry.cie.initial_instructions_end - code),
			                   DW_EH_PE_absptr);
			continue;
		}
		if (entry.fde.CIE_pointer != last_cie)
			encoding = address_encoding(&table, last_cie = entry.fde.CIE_pointer);
		modest = read_entry(&table, &entry.fde, encoding, bounds);
	}
	return modest;
}

void op_elf_function_bounds(const struct op_elf *file, struct op_ranges *bounds)
{
	read_table(file, ".eh_frame", true, bounds);
	read_table(file, ".debug_frame", false, bounds);
}

bool op_elf_unwind_tables_are_modest(const struct op_elf *file)
{
	return read_table(file, ".eh_frame", true, NULL) && read_table(file, ".debug_frame", false, NULL);
}
