#include "libpp/annotate/listing.h"

#include "libpp/annotate/instruction_set.h"
#include "libpp/bfd_file.h"

#include <inttypes.h>
#include <stdarg.h>

enum { LONGEST_INSTRUCTION = 16, MAX_FUNCTION = 64 << 20 };

struct decoder {
	disassemble_info info;
	struct pp_instruction_set set;
	struct pp_profile *profile;
	const struct pp_row *row;
	uint64_t bias;
	struct op_buffer text;
	struct pp_listing *listing;
	size_t next_point;
};

static __attribute__((format(printf, 2, 0))) int append_list(struct op_buffer *text, const char *format,
                                                             va_list arguments)
{
	OP_FREE char *piece = op_format_list(format, arguments);

	op_write_bytes(text, piece, strlen(piece));
	return (int)strlen(piece);
}

static OP_PRINTF(2) int append(void *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	int length = append_list(text, format, arguments);
	va_end(arguments);
	return length;
}

static OP_PRINTF(3) int append_styled(void *text, enum disassembler_style style, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	int length = append_list(text, format, arguments);
	va_end(arguments);
	return length;
}

static void append_address(bfd_vma target, disassemble_info *info)
{
	struct decoder *decoder = info->application_data;
	uint64_t address = target - decoder->bias;
	const struct odb_symbol *symbol = pp_binary_symbol(decoder->row->binary, address);

	append(&decoder->text, "%" PRIx64, pp_binary_shown(decoder->row->binary, address));
	if (!symbol || !*symbol->name)
		return;
	append(&decoder->text, " <%s", pp_profile_name(decoder->profile, symbol->name));
	if (address != symbol->start)
		append(&decoder->text, "+0x%" PRIx64, address - symbol->start);
	append(&decoder->text, ">");
}

/* Adds an instruction, with the samples of all addresses before `end` that no earlier one took. */
static void add_instruction(struct decoder *decoder, uint64_t address, uint64_t end, const char *text)
{
	const struct pp_columns *columns = &decoder->profile->columns;
	const struct pp_row *row = decoder->row;
	struct pp_instruction instruction = { address, op_copy(text), NULL };

	for (; decoder->next_point < row->points.count && row->points.items[decoder->next_point].address <= end - 1;
	     decoder->next_point++) {
		if (!instruction.cells)
			instruction.cells = pp_cells_create(columns);
		pp_cells_add(columns, instruction.cells, row->points.items[decoder->next_point].cells);
	}
	*OP_PUSH(&decoder->listing->instructions) = instruction;
}

static asection *section_at(bfd *object, uint64_t vma)
{
	for (asection *section = object->sections; section; section = section->next)
		if (section->flags & SEC_CODE && section->flags & SEC_HAS_CONTENTS &&
		    vma - bfd_section_vma(section) < bfd_section_size(section))
			return section;
	return NULL;
}

/* Decodes the instructions that begin in [start, start + size). False if there is no code. */
static bool decode_range(struct decoder *decoder, bfd *object, uint64_t start, uint64_t size)
{
	uint64_t vma = start + decoder->bias;
	asection *section = decoder->set.decode ? section_at(object, vma) : NULL;

	if (!section || size > MAX_FUNCTION)
		return false;
	uint64_t offset = vma - bfd_section_vma(section);
	size_t length = OP_MIN(size + LONGEST_INSTRUCTION, bfd_section_size(section) - offset);
	OP_FREE bfd_byte *code = xmalloc(length);

	if (!bfd_get_section_contents(object, section, code, (file_ptr)offset, length))
		return false;
	decoder->info.section = decoder->set.is_foreign ? NULL : section;
	decoder->info.buffer = code;
	decoder->info.buffer_vma = vma;
	decoder->info.buffer_length = length;
	decoder->listing->format = bfd_get_target(object);
	decoder->listing->section = bfd_section_name(section);
	for (uint64_t at = 0, step; at < OP_MIN(size, length); at += step) {
		decoder->text.count = 0;
		int decoded = decoder->set.decode(vma + at, &decoder->info);

		step = OP_MAX(decoded, 1);
		add_instruction(decoder, start + at, start + at + step,
		                decoded > 0 ? op_trim(op_buffer_text(&decoder->text)) : "(bad)");
	}
	return true;
}

static void prepare(struct decoder *decoder, bfd *object, const char *options)
{
	const struct op_facts *facts = &decoder->profile->window->facts;
	const char *cpu_type = op_facts_get(facts, "cpu-type");
	const struct pp_input *input = decoder->row->binary->search->input;
	disassemble_info *info = &decoder->info;

	init_disassemble_info(info, &decoder->text, append, append_styled);
	info->application_data = decoder;
	info->print_address_func = append_address;
	decoder->set = pp_instruction_set_init(
		info, object, decoder->row->binary->files.code.elf, decoder->row->address + decoder->bias,
		cpu_type ? lbasename(cpu_type) : op_facts_get(facts, "cpu"), options, input->notes);
}

void pp_listing_init(struct pp_listing *listing, struct pp_disassembler *disassembler, struct pp_profile *profile,
                     const struct pp_row *row)
{
	struct decoder decoder = { .profile = profile, .row = row, .listing = listing };

	*listing = (struct pp_listing){ 0 };
	if (disassembler->binary != row->binary) {
		const struct pp_file *code = pp_binary_code(row->binary);

		pp_disassembler_deinit(disassembler);
		*disassembler = (struct pp_disassembler){ row->binary, code ? pp_bfd_open(code->elf) : NULL,
			                                  disassembler->options };
	}
	if (disassembler->object) {
		decoder.bias = row->binary->files.code.bias;
		prepare(&decoder, disassembler->object, disassembler->options);
	}
	if (row->size)
		decode_range(&decoder, disassembler->object, row->address, row->size);
	/* Outside a known function, only a sampled address is sure to begin an instruction. */
	while (decoder.next_point < row->points.count) {
		uint64_t address = row->points.items[decoder.next_point].address;

		if (!decode_range(&decoder, disassembler->object, address, 1))
			add_instruction(&decoder, address, address + 1, NULL);
	}
	if (disassembler->object)
		pp_instruction_set_deinit(&decoder.set, &decoder.info);
	op_buffer_deinit(&decoder.text);
}

void pp_listing_deinit(struct pp_listing *listing)
{
	OP_EACH(instruction, &listing->instructions) {
		free(instruction->text);
		free(instruction->cells);
	}
	free(listing->instructions.items);
}

void pp_disassembler_deinit(struct pp_disassembler *disassembler)
{
	pp_bfd_close(&disassembler->object);
}
