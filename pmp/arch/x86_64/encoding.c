#include "arch/x86_64/encoding.h"

enum { LONGEST_INSTRUCTION = 15, REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };

/* What follows each opcode:
 *   .  nothing       m  ModRM              b  a byte         z  2 or 4 bytes    v  2, 4 or 8 bytes
 *   w  2 bytes       B  ModRM and a byte   Z  ModRM and z    a  an address      e  3 bytes
 *   t  ModRM, and an immediate for `test`  p  it is a prefix                    x  invalid */
static const char plain_forms[] = "mmmmbz..mmmmbz.x"
                                  "mmmmbz..mmmmbz.."
                                  "mmmmbzp.mmmmbzp."
                                  "mmmmbzp.mmmmbzp."
                                  "................"
                                  "................"
                                  "..mmppppzZbB...."
                                  "bbbbbbbbbbbbbbbb"
                                  "BZBBmmmmmmmmmmmm"
                                  "..........x....."
                                  "aaaa....bz......"
                                  "bbbbbbbbvvvvvvvv"
                                  "BBw.mmBZe.xx.b.x"
                                  "mmmmbbx.mmmmmmmm"
                                  "bbbbbbbbzzxb...."
                                  "pxpp..tt......mm";
static const char escaped_forms[] = "mmmmx.....x.xm.B"
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmxxxxmmmmmmmm"
                                    "......x.xxxxxxxx"
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmmmmmmmmmmmmm"
                                    "BBBBmmm.mmmmmmmm"
                                    "zzzzzzzzzzzzzzzz"
                                    "mmmmmmmmmmmmmmmm"
                                    "...mBmxx...mBmmm"
                                    "mmmmmmmmmmBmmmmm"
                                    "mmBmBBBm........"
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmmmmmmmmmmmmm";

typedef struct {
    Cursor bytes;
    unsigned word_size, rex;
    bool short_operand, short_address;
} Parser;

static unsigned take_byte(Parser *parser)
{
    return (unsigned)cursor_unsigned(&parser->bytes, 1);
}

/* Returns the first byte after the prefixes. */
static unsigned take_prefixes(Parser *parser, Encoding *encoding)
{
    for (;;) {
        unsigned byte = take_byte(parser);
        bool is_rex = parser->word_size == 8 && byte >> 4 == 4;
        if (!is_rex && plain_forms[byte] != 'p')
            return byte;
        parser->rex = is_rex ? byte : 0;
        parser->short_operand |= byte == 0x66;
        parser->short_address |= byte == 0x67;
        encoding->repeats |= byte == 0xf3;
    }
}

/* These bytes also start older instructions: 0x8f is a pop unless one of AMD's XOP maps follows, and in
 * 32-bit code the others are prefixes only if what follows reads as a register operand. */
static bool starts_vector_prefix(const Parser *parser, unsigned byte)
{
    unsigned next = parser->bytes.left ? *parser->bytes.next : 0;
    if (byte == 0x8f)
        return (next & 0x1f) >= MAP_XOP8;
    return (byte == 0xc4 || byte == 0xc5 || byte == 0x62) && (parser->word_size == 8 || next >= 0xc0);
}

static void take_vector_prefix(Parser *parser, unsigned byte, Encoding *encoding)
{
    unsigned first = take_byte(parser), second = byte == 0xc5 ? first : take_byte(parser);
    encoding->is_vector = true;
    encoding->map = byte == 0xc5 ? MAP_0F : first & (byte == 0x8f ? 0x1f : 7);
    encoding->vvvv = ~second >> 3 & (parser->word_size == 8 ? 15 : 7);
    parser->rex = parser->word_size == 8 ? ~first >> 5 & (byte == 0xc5 ? REX_R : REX_R | REX_X | REX_B) : 0;
    cursor_take(&parser->bytes, byte == 0x62);
}

static void take_opcode(Parser *parser, Encoding *encoding)
{
    unsigned byte = take_prefixes(parser, encoding);
    if (starts_vector_prefix(parser, byte)) {
        take_vector_prefix(parser, byte, encoding);
        byte = take_byte(parser);
    } else if (byte == 0x0f) {
        byte = take_byte(parser);
        encoding->map = byte == 0x38 ? MAP_0F38 : byte == 0x3a ? MAP_0F3A : MAP_0F;
        if (encoding->map != MAP_0F)
            byte = take_byte(parser);
    }
    encoding->opcode = byte;
}

static unsigned extended(const Parser *parser, unsigned number, unsigned rex_bit)
{
    return (number & 7) | (parser->rex & rex_bit ? 8 : 0);
}

static void take_modrm(Parser *parser, Encoding *encoding)
{
    unsigned modrm = take_byte(parser), mode = modrm >> 6, base = modrm & 7;
    encoding->reg = extended(parser, modrm >> 3, REX_R);
    if (mode == 3) {
        encoding->rm = extended(parser, base, REX_B);
        return;
    }
    bool has_index = false;
    if (base == RSP) {
        unsigned sib = take_byte(parser);
        base = sib & 7;
        has_index = extended(parser, sib >> 3, REX_X) != RSP;
    }
    bool has_base = mode != 0 || base != RBP;
    if (mode != 0 || !has_base)
        encoding->displacement = cursor_signed(&parser->bytes, mode == 1 ? 1 : 4);
    encoding->is_fixed_slot = !has_base && !has_index;
    if (has_base && !has_index && !parser->short_address)
        encoding->base = extended(parser, base, REX_B);
}

static size_t immediate_size(const Parser *parser, char form, const Encoding *encoding)
{
    size_t operand = parser->short_operand && !(parser->rex & REX_W) ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'z':
    case 'Z':
        return operand;
    case 'v':
        return parser->rex & REX_W ? 8 : operand;
    case 'a':
        return parser->word_size >> parser->short_address;
    case 't':
        return (encoding->reg & 7) > 1 ? 0 : encoding->opcode & 1 ? operand : 1;
    default:
        return 0;
    }
}

static char form_of(const Encoding *encoding)
{
    if (encoding->map == MAP_PLAIN)
        return (char)(encoding->is_vector ? 'x' : plain_forms[encoding->opcode]);
    if (encoding->map == MAP_0F)
        return escaped_forms[encoding->opcode];
    if (encoding->map == MAP_XOPA)
        return 'Z';
    return encoding->map == MAP_0F3A || encoding->map == MAP_XOP8 ? 'B' : 'm';
}

bool encoding_parse(Cursor bytes, unsigned word_size, Encoding *encoding)
{
    if (bytes.left > LONGEST_INSTRUCTION)
        bytes.left = LONGEST_INSTRUCTION;
    Parser parser = {.bytes = bytes, .word_size = word_size};
    *encoding = (Encoding){.reg = NO_REGISTER, .rm = NO_REGISTER, .vvvv = NO_REGISTER, .base = NO_REGISTER};
    take_opcode(&parser, encoding);
    encoding->has_rex = parser.rex != 0;
    encoding->is_word = word_size == 8 ? parser.rex & REX_W : !parser.short_operand;
    encoding->embedded = extended(&parser, encoding->opcode, REX_B);

    char form = form_of(encoding);
    if (form == 'm' || form == 'B' || form == 'Z' || form == 't')
        take_modrm(&parser, encoding);
    size_t size = immediate_size(&parser, form, encoding);
    if (size)
        encoding->immediate = cursor_signed(&parser.bytes, size);
    encoding->size = (unsigned)(bytes.left - parser.bytes.left);
    return form != 'x' && !parser.bytes.overrun;
}
