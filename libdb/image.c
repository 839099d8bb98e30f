#include "libdb/image.h"

#include "libdb/container.h"
#include "libop/file.h"

#include <sys/stat.h>

enum { KIND = 1, PATH, BUILD_ID, CONTENT_HASH, SIZE, SEGMENT, RELEASE, PROBLEM, MTIME, SYMBOLS_HASH, CAVEAT };

struct op_error *odb_image_describe(struct odb_image *image, const struct op_elf *file)
{
	struct stat status;
	GElf_Phdr first;

	if (file->header.e_phnum && !gelf_getphdr(file->elf, 0, &first))
		return op_fail("it is a broken ELF file (its program headers cannot be read)");
	OP_TRY(op_elf_identity(file, &image->identity));
	op_elf_segments(file, &image->segments);
	image->size = file->size;
	image->symbols_hash = op_elf_symbols_hash(file);
	if (image->kind == ODB_FILE && fstat(file->fd, &status) == 0)
		image->mtime = op_nanoseconds(status.st_mtim);
	return NULL;
}

bool odb_image_address(const struct odb_image *image, uint64_t offset, uint64_t *address)
{
	*address = offset;
	OP_EACH(segment, &image->segments) {
		if (offset - segment->offset < segment->size) {
			*address = segment->vma + (offset - segment->offset);
			return true;
		}
	}
	return image->kind != ODB_FILE && image->kind != ODB_VDSO;
}

struct odb_image_key odb_image_key(const struct odb_image *image)
{
	OP_BUFFER struct op_buffer facts = { 0 };
	struct odb_image_key key;
	struct op_identity hash;

	/* Spelt out, not encoded: a field added to the record must not rename what is already kept. */
	op_write_uint(&facts, image->kind, 1);
	op_write_uint(&facts, image->identity.kind, 1);
	op_write_uint(&facts, image->identity.size, 1);
	op_write_bytes(&facts, image->identity.bytes, image->identity.size);
	op_write_uint(&facts, image->size, 8);
	op_write_uint(&facts, image->symbols_hash, 8);
	OP_EACH(segment, &image->segments) {
		op_write_uint(&facts, segment->offset, 8);
		op_write_uint(&facts, segment->vma, 8);
		op_write_uint(&facts, segment->size, 8);
	}
	op_identity_of_bytes(facts.items, facts.count, &hash);
	op_hex(hash.bytes, sizeof(key.text) / 2, key.text);
	return key;
}

void odb_image_copy(struct odb_image *to, const struct odb_image *from)
{
	*to = *from;
	to->path = op_copy(from->path);
	to->release = op_copy(from->release);
	to->problem = op_copy(from->problem);
	to->caveat = op_copy(from->caveat);
	to->segments = (struct op_segments){ 0 };
	OP_EACH(segment, &from->segments)
		*OP_PUSH(&to->segments) = *segment;
}

void odb_image_deinit(struct odb_image *image)
{
	free(image->path);
	free(image->release);
	free(image->problem);
	free(image->caveat);
	free(image->segments.items);
	*image = (struct odb_image){ 0 };
}

void odb_image_encode(const struct odb_image *image, bool with_mtime, struct op_buffer *out)
{
	OP_BUFFER struct op_buffer record = { 0 };

	odb_put_number(out, KIND, image->kind);
	odb_put_text(out, PATH, image->path);
	if (image->identity.kind != OP_IDENTITY_NONE)
		odb_put_bytes(out, image->identity.kind == OP_IDENTITY_BUILD_ID ? BUILD_ID : CONTENT_HASH,
		              image->identity.bytes, image->identity.size);
	odb_put_number(out, SIZE, image->size);
	OP_EACH(segment, &image->segments) {
		op_write_varint(&record, segment->offset);
		op_write_varint(&record, segment->vma);
		op_write_varint(&record, segment->size);
		odb_put_record(out, SEGMENT, &record);
	}
	odb_put_text(out, RELEASE, image->release);
	odb_put_text(out, PROBLEM, image->problem);
	odb_put_text(out, CAVEAT, image->caveat);
	odb_put_number(out, SYMBOLS_HASH, image->symbols_hash);
	odb_put_number(out, MTIME, with_mtime ? image->mtime : 0);
}

static void decode_identity(struct odb_field *field, struct op_identity *identity)
{
	if (field->bytes.left < 2 || field->bytes.left > OP_IDENTITY_MAX) {
		field->bytes.bad = true;
		return;
	}
	identity->kind = field->tag == BUILD_ID ? OP_IDENTITY_BUILD_ID : OP_IDENTITY_CONTENT;
	identity->size = field->bytes.left;
	memcpy(identity->bytes, field->bytes.at, identity->size);
}

void odb_image_decode(struct op_cursor *in, struct odb_image *image)
{
	struct op_segment *segment;

	for (struct odb_field field = { 0 }; odb_next_field(in, &field);) {
		switch (field.tag) {
		case KIND:
			image->kind = field.number <= ODB_ANONYMOUS ? field.number : ODB_UNKNOWN_CODE;
			break;
		case PATH:
			odb_field_text(&field, &image->path);
			break;
		case BUILD_ID:
		case CONTENT_HASH:
			decode_identity(&field, &image->identity);
			break;
		case SIZE:
			image->size = field.number;
			break;
		case SEGMENT:
			segment = OP_PUSH(&image->segments);
			segment->offset = op_read_varint(&field.bytes);
			segment->vma = op_read_varint(&field.bytes);
			segment->size = op_read_varint(&field.bytes);
			break;
		case RELEASE:
			odb_field_text(&field, &image->release);
			break;
		case PROBLEM:
			odb_field_text(&field, &image->problem);
			break;
		case CAVEAT:
			odb_field_text(&field, &image->caveat);
			break;
		case SYMBOLS_HASH:
			image->symbols_hash = field.number;
			break;
		case MTIME:
			image->mtime = field.number;
		}
	}
	in->bad |= !image->path;
}
