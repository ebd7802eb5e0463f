#include "arch/instruction.h"

#include "arch/x86_64/encoding.h"

/* The general register that each opcode writes: r is ModRM's register, m its other operand, o the one in the
 * opcode, a the accumulator, v the vector prefix's. Capitals write one byte of it. Implicit targets are never
 * the stack or frame pointer, and are left out. */
static const char plain_targets[] = "MmRraa..MmRraa.."
                                    "MmRraa..MmRraa.."
                                    "MmRraa..MmRraa.."
                                    "MmRraa.........."
                                    "oooooooooooooooo"
                                    "................"
                                    "...r.....r.r...."
                                    "................"
                                    "MmMm..MmMmRrmr.."
                                    ".ooooooo........"
                                    "aa.............."
                                    "OOOOOOOOoooooooo"
                                    "Mm....Mm........"
                                    "MmMm............"
                                    "................"
                                    "......Mm......Mm";
static const char escaped_targets[] = "..rr............"
                                      "................"
                                      "............rr.."
                                      "................"
                                      "rrrrrrrrrrrrrrrr"
                                      "r..............."
                                      "................"
                                      "..............m."
                                      "................"
                                      "MMMMMMMMMMMMMMMM"
                                      "....mm.....mmm.r"
                                      "Mm.m..rrr.mmrrrr"
                                      "Mm...r..oooooooo"
                                      ".......r........"
                                      "................"
                                      "................";

static char target_kind(const Encoding *encoding)
{
    unsigned opcode = encoding->opcode, extension = encoding->reg & 7;
    switch (encoding->map) {
    case MAP_PLAIN: {
        bool compares = opcode >> 2 == 0x80 >> 2 && extension == 7;
        bool only_reads = opcode >> 1 == 0xf6 >> 1 && extension != 2 && extension != 3;
        return (char)(compares || only_reads ? '.' : plain_targets[opcode]);
    }
    case MAP_0F:
        /* The vector forms of these work on mask and vector registers. */
        if (encoding->is_vector ? opcode >> 4 == 4 || opcode >> 4 == 9 || opcode == 0x7e
                                : opcode == 0x7e && encoding->repeats)
            return '.';
        return (char)(opcode == 0xba && extension == 4 ? '.' : escaped_targets[opcode]); /* bt only reads */
    case MAP_0F38:
        return opcode == 0xf3 ? 'v' : opcode >= 0xf0 ? 'r' : '.';
    case MAP_0F3A:
        return opcode == 0xf0 ? 'r' : opcode >> 2 == 0x14 >> 2 ? 'm' : '.';
    default:
        return '.';
    }
}

/* xchg, xadd and mulx write two registers. */
static char second_target_kind(const Encoding *encoding)
{
    unsigned opcode = encoding->opcode, map = encoding->map;
    if ((map == MAP_PLAIN && opcode >> 1 == 0x86 >> 1) || (map == MAP_0F && opcode >> 1 == 0xc0 >> 1))
        return opcode & 1 ? 'r' : 'R';
    return map == MAP_0F38 && opcode == 0xf6 ? 'v' : '.';
}

static unsigned written_register(const Encoding *encoding, char kind)
{
    unsigned number = NO_REGISTER;
    if (kind == 'r' || kind == 'R')
        number = encoding->reg;
    else if (kind == 'm' || kind == 'M')
        number = encoding->rm;
    else if (kind == 'o' || kind == 'O')
        number = encoding->embedded;
    else if (kind == 'v')
        number = encoding->vvvv;
    else if (kind == 'a')
        number = RAX;
    /* Without a REX prefix, byte registers 4 to 7 are ah, ch, dh and bh. */
    bool is_high_byte = kind >= 'A' && kind <= 'Z' && !encoding->has_rex && number >> 2 == 1;
    return is_high_byte ? number - 4 : number;
}

static Instruction make(Operation operation, unsigned target, unsigned base, int64_t amount)
{
    return (Instruction){operation, (uint8_t)target, NO_REGISTER, (uint8_t)base, .amount = amount};
}

static Instruction bare(Operation operation)
{
    return make(operation, NO_REGISTER, NO_REGISTER, 0);
}

static Instruction relative(Operation operation, const Encoding *encoding, uint64_t next)
{
    Instruction instruction = bare(operation);
    instruction.destination = next + (uint64_t)encoding->immediate;
    return instruction;
}

static Instruction other(const Encoding *encoding)
{
    Instruction it = make(OP_OTHER, written_register(encoding, target_kind(encoding)), NO_REGISTER, 0);
    it.second = (uint8_t)written_register(encoding, second_target_kind(encoding));
    return it;
}

static Instruction classify_arithmetic(const Encoding *encoding)
{
    enum { ADD = 0, AND = 4, SUB = 5 };
    unsigned extension = encoding->reg & 7, rm = encoding->rm;
    if (rm != NO_REGISTER && (extension == ADD || extension == SUB))
        return make(OP_ADD, rm, rm, extension == ADD ? encoding->immediate : -encoding->immediate);
    if (rm == RSP && extension == AND && encoding->immediate < 0)
        return make(OP_ALIGN, rm, rm, -encoding->immediate);
    return other(encoding);
}

/* Instructions on whole registers, which may carry a stack address. */
static Instruction classify_word(const Encoding *encoding)
{
    unsigned reg = encoding->reg, rm = encoding->rm, base = encoding->base;
    switch (encoding->opcode) {
    case 0x39:
    case 0x3b:
        return make(OP_COMPARE, rm, reg, 0);
    case 0x81:
    case 0x83:
        return classify_arithmetic(encoding);
    case 0x89:
        return rm != NO_REGISTER ? make(OP_ADD, rm, reg, 0)
                                 : make(OP_STORE, reg, base, encoding->displacement);
    case 0x8b:
        return rm != NO_REGISTER ? make(OP_ADD, reg, rm, 0)
                                 : make(OP_LOAD, reg, base, encoding->displacement);
    case 0x8d:
        return make(OP_ADD, reg, base, encoding->displacement);
    default:
        return other(encoding);
    }
}

static Instruction classify_indirect(const Encoding *encoding)
{
    enum { CALL = 2, JUMP = 4, PUSH = 6 };
    switch (encoding->reg & 7) {
    case CALL:
        return bare(OP_CALL_COMPUTED);
    case JUMP:
        return bare(encoding->is_fixed_slot ? OP_JUMP_VIA_SLOT : OP_JUMP_COMPUTED);
    case PUSH:
        return make(OP_PUSH, encoding->rm, NO_REGISTER, 0);
    default:
        return (encoding->reg & 7) < CALL ? other(encoding) : bare(OP_TRAP);
    }
}

static Instruction classify_plain(const Encoding *encoding, uint64_t next)
{
    switch (encoding->opcode) {
    case 0x50 ... 0x57:
        return make(OP_PUSH, encoding->embedded, NO_REGISTER, 0);
    case 0x58 ... 0x5f:
        return make(OP_POP, encoding->embedded, NO_REGISTER, 0);
    case 0x68:
    case 0x6a:
    case 0x9c:
        return bare(OP_PUSH);
    case 0x8f:
    case 0x9d:
        return make(OP_POP, encoding->rm, NO_REGISTER, 0);
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
        return relative(OP_BRANCH, encoding, next);
    case 0x90:
        return bare(OP_NOP);
    case 0xc2:
    case 0xc3:
        return bare(OP_RETURN);
    case 0xc9:
        return bare(OP_LEAVE);
    case 0x60: /* pusha, popa and enter, which compilers do not use */
    case 0x61:
    case 0xc8:
    case 0xcc:
    case 0xf4:
        return bare(OP_TRAP);
    case 0xe8: /* 32-bit code calls the next instruction to learn its address */
        return encoding->immediate ? relative(OP_CALL, encoding, next) : bare(OP_PUSH);
    case 0xe9:
    case 0xeb:
        return relative(OP_JUMP, encoding, next);
    case 0xff:
        return classify_indirect(encoding);
    default:
        return encoding->is_word ? classify_word(encoding) : other(encoding);
    }
}

static Instruction classify(const Encoding *encoding, uint64_t next)
{
    if (encoding->map == MAP_PLAIN)
        return classify_plain(encoding, next);
    if (encoding->map != MAP_0F || encoding->is_vector)
        return other(encoding);
    switch (encoding->opcode) {
    case 0x0b:
    case 0xb9:
        return bare(OP_TRAP);
    case 0x1f:
        return bare(OP_NOP);
    case 0x80 ... 0x8f:
        return relative(OP_BRANCH, encoding, next);
    default:
        return other(encoding);
    }
}

Instruction instruction_at(const Code *code, uint64_t address)
{
    Encoding encoding;
    bool valid = address >= code->start && address < code->end &&
                 encoding_parse(cursor_over(code->bytes + (address - code->start), code->end - address),
                                code->word_size, &encoding);
    uint64_t next = address + (valid ? encoding.size : 1);
    Instruction instruction = valid ? classify(&encoding, next) : bare(OP_TRAP);
    instruction.next = next;
    return instruction;
}
