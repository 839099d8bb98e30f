#include "libop/elf_file.h"

#include "libop/file.h"
#include "libop/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <xxhash.h>

enum { MAX_NOTE_BYTES = 1 << 20, MAX_HEADERS = 1 << 16, MAX_TABLE = 256 << 20 };

struct op_error *op_elf_create(int fd, bool mapped, struct op_elf **file)
{
	OP_ELF struct op_elf *made = xcalloc(1, sizeof(*made));
	struct stat status;

	made->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (made->fd < 0 || fstat(made->fd, &status))
		return op_fail_errno(errno, "%s", "");
	made->size = status.st_size;
	elf_version(EV_CURRENT);
	made->elf = elf_begin(made->fd, mapped ? ELF_C_READ_MMAP_PRIVATE : ELF_C_READ, NULL);
	if (made->elf && elf_kind(made->elf) != ELF_K_ELF)
		return op_fail("it is not an ELF file");
	if (!made->elf || !gelf_getehdr(made->elf, &made->header))
		return op_fail("it is a broken ELF file (%s)", elf_errmsg(-1));
	*file = made;
	made = NULL;
	return NULL;
}

void op_elf_destroy(struct op_elf *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	op_cleanup_close(&file->fd);
	free(file);
}

void op_elf_clear(struct op_elf **file)
{
	op_elf_destroy(*file);
	*file = NULL;
}

static bool is_big_endian(const struct op_elf *file)
{
	return file->header.e_ident[EI_DATA] == ELFDATA2MSB;
}

static bool program_header(const struct op_elf *file, int index, GElf_Phdr *header)
{
	return index < MAX_HEADERS && gelf_getphdr(file->elf, index, header);
}

bool op_next_note(struct op_cursor *notes, size_t alignment, struct op_note_entry *note)
{
	uint64_t owner_size = op_read_uint(notes, 4), size = op_read_uint(notes, 4);

	note->type = op_read_uint(notes, 4);
	note->owner = op_read_slice(notes, owner_size + -(12 + owner_size) % alignment);
	note->content = op_read_slice(notes, size);
	op_read_bytes(notes, OP_MIN(-size % alignment, notes->left));
	return !notes->bad;
}

bool op_notes_build_id(struct op_cursor notes, size_t alignment, struct op_identity *identity)
{
	for (struct op_note_entry note; op_next_note(&notes, alignment, &note);) {
		size_t size = note.content.left;

		if (note.type == NT_GNU_BUILD_ID && strcmp(op_read_string(&note.owner), "GNU") == 0 && size >= 2 &&
		    size <= OP_IDENTITY_MAX) {
			*identity = (struct op_identity){ .kind = OP_IDENTITY_BUILD_ID, .size = size };
			memcpy(identity->bytes, note.content.at, size);
			return true;
		}
	}
	return false;
}

static bool build_id_at(const struct op_elf *file, uint64_t offset, uint64_t size, uint64_t alignment,
                        struct op_identity *identity)
{
	if (size > MAX_NOTE_BYTES)
		return false;
	OP_FREE void *notes = xmalloc(size);
	return !op_failed(op_read_at(file->fd, offset, notes, size)) &&
	       op_notes_build_id(op_cursor_over(notes, size, is_big_endian(file)), alignment == 8 ? 8 : 4, identity);
}

bool op_elf_build_id(const struct op_elf *file, struct op_identity *identity)
{
	GElf_Shdr section;
	GElf_Phdr segment;

	/* Sections first: a debug file's program headers describe the file that it was split from. */
	for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at)) && gelf_getshdr(at, &section);)
		if (section.sh_type == SHT_NOTE &&
		    build_id_at(file, section.sh_offset, section.sh_size, section.sh_addralign, identity))
			return true;
	for (int i = 0; program_header(file, i, &segment); i++)
		if (segment.p_type == PT_NOTE &&
		    build_id_at(file, segment.p_offset, segment.p_filesz, segment.p_align, identity))
			return true;
	return false;
}

static void set_content_hash(XXH128_hash_t hash, struct op_identity *identity)
{
	XXH128_canonical_t canonical;

	XXH128_canonicalFromHash(&canonical, hash);
	*identity = (struct op_identity){ .kind = OP_IDENTITY_CONTENT, .size = sizeof(canonical.digest) };
	memcpy(identity->bytes, canonical.digest, sizeof(canonical.digest));
}

bool op_running_kernel_build_id(struct op_identity *identity)
{
	OP_BUFFER struct op_buffer notes = { 0 };

	return !op_failed(op_read_file(AT_FDCWD, "/sys/kernel/notes", OP_MAX_TEXT_FILE, &notes)) &&
	       op_notes_build_id(op_cursor_over(notes.items, notes.count, OP_HOST_IS_BIG_ENDIAN), 4, identity);
}

void op_identity_of_bytes(const void *bytes, size_t size, struct op_identity *identity)
{
	set_content_hash(XXH3_128bits(bytes, size), identity);
}

static struct op_error *hash_chunk(void *state, uint64_t offset, const void *bytes, size_t size)
{
	XXH3_128bits_update(state, bytes, size);
	return NULL;
}

struct op_error *op_elf_identity(const struct op_elf *file, struct op_identity *identity)
{
	if (op_elf_build_id(file, identity))
		return NULL;
	XXH3_state_t *state = XXH3_createState();
	if (!state)
		return op_fail_errno(ENOMEM, "cannot hash it");
	XXH3_128bits_reset(state);
	struct op_error *error = op_read_chunks(file->fd, 0, file->size, hash_chunk, state);
	if (!error)
		set_content_hash(XXH3_128bits_digest(state), identity);
	XXH3_freeState(state);
	return error;
}

bool op_identity_equal(const struct op_identity *a, const struct op_identity *b)
{
	return a->kind == b->kind && a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

struct op_identity_text op_identity_hex(const struct op_identity *identity)
{
	struct op_identity_text out;

	op_hex(identity->bytes, identity->size, out.text);
	return out;
}

void op_elf_segments(const struct op_elf *file, struct op_segments *segments)
{
	GElf_Phdr header;

	for (int i = 0; program_header(file, i, &header); i++)
		if (header.p_type == PT_LOAD && header.p_flags & PF_X)
			*OP_PUSH(segments) = (struct op_segment){ header.p_offset, header.p_vaddr, header.p_filesz };
}

const char *op_elf_section_name(const struct op_elf *file, const GElf_Shdr *header)
{
	size_t names;
	const char *name = elf_getshdrstrndx(file->elf, &names) ? NULL : elf_strptr(file->elf, names, header->sh_name);

	return name ? name : "";
}

Elf_Scn *op_elf_section(const struct op_elf *file, const char *name, GElf_Shdr *header)
{
	for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at)) && gelf_getshdr(at, header);)
		if (header->sh_type != SHT_NOBITS && strcmp(op_elf_section_name(file, header), name) == 0)
			return at;
	return NULL;
}

Elf_Scn *op_elf_section_of_type(const struct op_elf *file, unsigned type, GElf_Shdr *header)
{
	for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at)) && gelf_getshdr(at, header);)
		if (header->sh_type == type)
			return at;
	return NULL;
}

struct op_cursor op_elf_section_bytes(const struct op_elf *file, const char *name)
{
	GElf_Shdr header;
	Elf_Scn *section = op_elf_section(file, name, &header);
	const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;

	return op_cursor_over(data ? data->d_buf : NULL, data && data->d_buf ? data->d_size : 0, is_big_endian(file));
}

bool op_elf_text_address(const struct op_elf *file, uint64_t *vma)
{
	GElf_Shdr header;

	for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at)) && gelf_getshdr(at, &header);) {
		if (strcmp(op_elf_section_name(file, &header), ".text") == 0) {
			*vma = header.sh_addr;
			return true;
		}
	}
	return false;
}

bool op_elf_has_dwarf(const struct op_elf *file)
{
	GElf_Shdr header;

	return op_elf_section(file, ".debug_line", &header) || op_elf_section(file, ".zdebug_line", &header);
}

bool op_elf_symbol_in(const struct op_elf *file, unsigned type, const char *name, GElf_Sym *symbol)
{
	GElf_Shdr header;
	Elf_Scn *section = op_elf_section_of_type(file, type, &header);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

	for (int i = 1; data && gelf_getsym(data, i, symbol); i++) {
		const char *found = elf_strptr(file->elf, header.sh_link, symbol->st_name);
		const char *rest = found ? op_after(found, name) : NULL;

		if (rest && (!*rest || *rest == '@'))
			return true;
	}
	return false;
}

bool op_elf_symbol(const struct op_elf *file, const char *name, GElf_Sym *symbol)
{
	return op_elf_symbol_in(file, SHT_DYNSYM, name, symbol) || op_elf_symbol_in(file, SHT_SYMTAB, name, symbol);
}

uint64_t op_elf_symbols_hash(const struct op_elf *file)
{
	GElf_Shdr header, strings;
	Elf_Scn *section = op_elf_section_of_type(file, SHT_SYMTAB, &header);
	bool fits = section && header.sh_size <= MAX_TABLE &&
	            gelf_getshdr(elf_getscn(file->elf, header.sh_link), &strings) && strings.sh_size <= MAX_TABLE;
	Elf_Data *data = fits ? elf_getdata(section, NULL) : NULL;
	uint64_t sum = 0, text = 0;
	GElf_Sym symbol;

	op_elf_text_address(file, &text);
	for (int i = 1; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);

		if (name && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
			sum += XXH64(name, strlen(name), symbol.st_value - text);
	}
	return sum;
}

bool op_elf_kernel_base(const struct op_elf *file, uint64_t *vma)
{
	GElf_Sym symbol;

	if (!op_elf_symbol(file, "_text", &symbol) && !op_elf_symbol(file, "_stext", &symbol))
		return false;
	*vma = symbol.st_value;
	return true;
}

static bool section_names_code(const struct op_elf *file, const GElf_Shdr *header)
{
	static const char *const prefixes[] = {
		".eh_frame", ".debug_frame", ".gnu_debug",       ".opd", ".plt", ".iplt",
		".glink",    ".got",         ".PPC.EMB.apuinfo",
	};

	switch (header->sh_type) {
	case SHT_NOBITS:
		return false;
	case SHT_REL:
	case SHT_RELA:
		return header->sh_flags & SHF_ALLOC; /* they name the PLT's entries */
	case SHT_PROGBITS:
		for (size_t i = 0; i < OP_COUNT(prefixes); i++)
			if (op_after(op_elf_section_name(file, header), prefixes[i]))
				return true;
		return false;
	default: /* symbols, strings, versions, notes, attributes: what ELF readers need to accept a file */
		return header->sh_type != SHT_GNU_HASH && header->sh_type != SHT_HASH;
	}
}

static void add_part(const struct op_elf *file, uint64_t offset, uint64_t size, struct op_ranges *parts)
{
	if (size && offset < file->size)
		*OP_PUSH(parts) = (struct op_range){ offset, offset + OP_MIN(size, file->size - offset) };
}

void op_elf_naming_parts(const struct op_elf *file, struct op_ranges *parts)
{
	const GElf_Ehdr *top = &file->header;
	size_t sections = 0, kept = 0;
	GElf_Shdr section;
	GElf_Phdr segment;

	elf_getshdrnum(file->elf, &sections);
	add_part(file, 0, sizeof(Elf64_Ehdr), parts);
	add_part(file, top->e_phoff, (uint64_t)top->e_phnum * top->e_phentsize, parts);
	add_part(file, top->e_shoff, (uint64_t)sections * top->e_shentsize, parts);
	for (int i = 0; program_header(file, i, &segment); i++)
		if (segment.p_type == PT_NOTE)
			add_part(file, segment.p_offset, segment.p_filesz, parts);
	for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at)) && gelf_getshdr(at, &section);)
		if (section.sh_size <= MAX_TABLE && section_names_code(file, &section))
			add_part(file, section.sh_offset, section.sh_size, parts);

	op_ranges_sort(parts);
	OP_EACH(part, parts) {
		struct op_range *last = kept ? &parts->items[kept - 1] : NULL;

		if (last && part->start <= last->end + 16) /* joins across alignment padding */
			last->end = OP_MAX(last->end, part->end);
		else
			parts->items[kept++] = *part;
	}
	parts->count = kept;
}

static int compare_ranges(const void *first, const void *second)
{
	const struct op_range *a = first, *b = second;

	return a->start != b->start ? OP_COMPARE(a->start, b->start) : OP_COMPARE(a->end, b->end);
}

void op_ranges_sort(struct op_ranges *ranges)
{
	OP_SORT_BY(ranges, start, compare_ranges);
}

bool op_ranges_contain(const struct op_ranges *ranges, uint64_t address)
{
	OP_EACH(range, ranges)
		if (address >= range->start && address < range->end)
			return true;
	return false;
}
