#include "libop/arch/x86_flow.h"

enum { LONGEST = 15 };

/*
 * What follows each opcode: '.' nothing, 'm' a ModRM byte with what it calls for; an immediate of 1 or 2 bytes, 'z' of
 * the operand's size up to 4, or 'v' of all its size; 'b' and 'Z' a ModRM byte and then '1' or 'z'; 'o' an address; 'j'
 * and 'J' a jump of 1 or 4 bytes; 'g' one of a group that has an immediate only for test. 'p' is a prefix, and 'x' is
 * not valid or is told apart elsewhere.
 */
static const char one_byte[] = "mmmm1zxxmmmm1zxx"
			       "mmmm1zxxmmmm1zxx"
			       "mmmm1zpxmmmm1zpx"
			       "mmmm1zpxmmmm1zpx"
			       "pppppppppppppppp"
			       "................"
			       "xxxmppppzZ1b...."
			       "jjjjjjjjjjjjjjjj"
			       "bZxbmmmmmmmmmmmm"
			       "..........x....."
			       "oooo....1z......"
			       "11111111vvvvvvvv"
			       "bb2.xxbZ3.2..1x."
			       "mmmmxxx.mmmmmmmm"
			       "jjjj11114Jxj...."
			       "p.pp..gg......mm";
static const char two_bytes[] = "mmmmx.....x.xm.x"
				"mmmmmmmmmmmmmmmm"
				"mmmmxxxxmmmmmmmm"
				"......x.xxxxxxxx"
				"mmmmmmmmmmmmmmmm"
				"mmmmmmmmmmmmmmmm"
				"mmmmmmmmmmmmmmmm"
				"bbbbmmm.xxxxmmmm"
				"JJJJJJJJJJJJJJJJ"
				"mmmmmmmmmmmmmmmm"
				"...mbmxx...mbmmm"
				"mmmmmmmmmmbmmmmm"
				"mmbmbbbm........"
				"mmmmmmmmmmmmmmmm"
				"mmmmmmmmmmmmmmmm"
				"mmmmmmmmmmmmmmmm";

struct opcode {
	unsigned map, code;
	bool is_wide, is_short, has_short_address;
};

static struct opcode read_opcode(struct op_cursor *code)
{
	struct opcode is = { .code = op_read_uint(code, 1) };

	for (; one_byte[is.code] == 'p'; is.code = op_read_uint(code, 1)) {
		is.is_wide = is.code >> 3 == 9; /* REX.W, which must come last */
		is.is_short |= is.code == 0x66;
		is.has_short_address |= is.code == 0x67;
	}
	if (is.code == 0x0f) {
		is.code = op_read_uint(code, 1);
		is.map = is.code == 0x38 ? 2 : is.code == 0x3a ? 3 : 1;
		is.code = is.map > 1 ? op_read_uint(code, 1) : is.code;
	} else if (is.code == 0xc5 || is.code == 0xc4 || is.code == 0x62) { /* VEX and EVEX */
		const uint8_t *more = op_read_bytes(code, is.code == 0xc5 ? 1 : is.code == 0xc4 ? 2 : 3);

		is.map = is.code == 0xc5 || !more ? 1 : more[0] & 7 ? more[0] & 7 : 4;
		is.code = op_read_uint(code, 1);
		if (is.map == 1 && is.code >= 0x78 && is.code <= 0x7b)
			is.map = 2; /* EVEX's conversions, where the older map has others */
	} else if (is.code == 0x8f && code->left && *code->at & 0x38) { /* AMD's XOP */
		is.map = 4;
	}
	return is;
}

/* Returns the ModRM byte, and sets *relative if it addresses memory from the instruction's end. */
static unsigned read_operand(struct op_cursor *code, int64_t *relative)
{
	unsigned byte = op_read_uint(code, 1), mode = byte >> 6, base = byte & 7;

	if (mode == 0 && base == 5)
		*relative = (int32_t)op_read_uint(code, 4);
	else if (mode != 3 && base == 4)
		op_read_bytes(code, (op_read_uint(code, 1) & 7) == 5 && mode == 0 ? 4 : 0);
	op_read_bytes(code, mode == 1 ? 1 : mode == 2 ? 4 : 0);
	return byte;
}

size_t op_x86_64_read_flow(struct op_cursor code, uint64_t address, struct op_flow *flow)
{
	size_t before = code.left;
	struct opcode is = read_opcode(&code);
	const char *form = is.map == 0   ? &one_byte[is.code]
	                   : is.map == 1 ? &two_bytes[is.code]
	                   : is.map == 3 ? "b"
	                   : is.map == 4 ? "x"
	                                 : "m";
	int64_t relative = INT64_MAX;
	unsigned member = strchr("mbZg", *form) ? read_operand(&code, &relative) >> 3 & 7 : 0,
		 usual = is.is_short && !is.is_wide ? 2 : 4;
	bool jumps = *form == 'j' || *form == 'J' || (*form == 'Z' && is.code == 0xc7 && member == 7) /* xbegin */;
	size_t size = *form >= '1' && *form <= '4' ? (size_t)*form - '0'
	              : strchr("bj", *form)        ? 1
	              : strchr("zZ", *form)        ? usual
	              : *form == 'J'               ? 4
	              : *form == 'v'               ? (is.is_wide ? 8 : usual)
	              : *form == 'o'               ? (is.has_short_address ? 4 : 8)
	              : *form == 'g' && member < 2 ? (is.code & 1 ? usual : 1)
	                                           : 0;
	uint64_t immediate = size ? op_read_uint(&code, size) : 0, end = address + (before - code.left);

	flow->kind = jumps                                            ? OP_JUMPS
	             : !is.map && is.code >> 1 == 0xc2 / 2            ? OP_RETURNS
	             : !is.map && is.code == 0xff && member >> 1 == 2 ? OP_JUMPS_SOMEWHERE
	                                                              : OP_GOES_ON;
	flow->target = jumps ? end + (size == 1 ? (int8_t)immediate : (int32_t)immediate)
	               : !is.map && is.code == 0x8d && relative != INT64_MAX ? end + relative
	                                                                     : 0; /* lea */
	return code.bad || *form == 'x' || end - address > LONGEST ? 0 : end - address;
}
