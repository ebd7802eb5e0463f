/* Walks a garbage stack through a module with garbage code and damaged unwind tables.
 *
 * The input is a byte of options, then the table, the code and the stack, each after a 2-byte length. */
#include <elf.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "unwind/unwind.h"

enum { TABLE_AT = 0x400, CODE_AT = 0x800, PART_SIZE = 0x400, IMAGE_SIZE = CODE_AT + PART_SIZE };
enum { LOADED_AT = 0x400000, STACK_AT = 0x7000000, STACK_WORDS = 256 };
enum { METHOD_MASK = 3, USE_DEBUG_FRAME = 4, WITHOUT_FP = 8, NARROW = 16 };

static const char section_names[] = "\0.eh_frame\0.debug_frame";

static Cursor take_part(Cursor *input)
{
    size_t size = cursor_unsigned(input, 2) % PART_SIZE;
    size = size < input->left ? size : input->left;
    return cursor_over(cursor_take(input, size), size);
}

#define DEFINE_WRITE_HEADERS(bits, machine)                                                                  \
    static void write_headers_##bits(uint8_t *image, uint32_t table_name, uint32_t table_size)               \
    {                                                                                                        \
        struct Headers {                                                                                     \
            Elf##bits##_Ehdr file;                                                                           \
            Elf##bits##_Phdr segment;                                                                        \
            Elf##bits##_Shdr sections[3];                                                                    \
            char names[sizeof section_names];                                                                \
        } headers = {{ELFMAG, ET_DYN, machine, EV_CURRENT, .e_phoff = offsetof(struct Headers, segment),     \
                      .e_shoff = offsetof(struct Headers, sections), .e_ehsize = sizeof headers.file,        \
                      .e_phentsize = sizeof headers.segment, .e_phnum = 1,                                   \
                      .e_shentsize = sizeof *headers.sections, .e_shnum = 3, .e_shstrndx = 1},               \
                     {PT_LOAD, .p_flags = PF_R | PF_X, .p_filesz = IMAGE_SIZE, .p_memsz = IMAGE_SIZE},       \
                     {[1] = {0, SHT_STRTAB, .sh_offset = offsetof(struct Headers, names),                    \
                             .sh_size = sizeof section_names},                                               \
                      [2] = {table_name, SHT_PROGBITS, 0, TABLE_AT, TABLE_AT, .sh_size = table_size}},       \
                     ""};                                                                                    \
        headers.file.e_ident[EI_CLASS] = ELFCLASS##bits;                                                     \
        headers.file.e_ident[EI_DATA] = ELFDATA2LSB;                                                         \
        headers.file.e_ident[EI_VERSION] = EV_CURRENT;                                                       \
        memcpy(headers.names, section_names, sizeof section_names);                                          \
        memcpy(image, &headers, sizeof headers);                                                             \
    }

DEFINE_WRITE_HEADERS(32, EM_386)
DEFINE_WRITE_HEADERS(64, EM_X86_64)

static Module *take_module(Cursor *input, unsigned options)
{
    uint8_t *image = xcalloc(IMAGE_SIZE, 1);
    Cursor table = take_part(input), code = take_part(input);
    if (table.left)
        memcpy(image + TABLE_AT, table.next, table.left);
    if (code.left)
        memcpy(image + CODE_AT, code.next, code.left);
    uint32_t name = options & USE_DEBUG_FRAME ? sizeof "\0.eh_frame" : 1;
    (options & NARROW ? write_headers_32 : write_headers_64)(image, name, (uint32_t)table.left);
    return module_create_from_image(image, IMAGE_SIZE, "fuzzed", -1);
}

/* Two bytes make a word, so that addresses of code and of the stack come up often. */
static uint64_t take_word(Cursor *input)
{
    uint64_t bits = cursor_unsigned(input, 2), low = bits % PART_SIZE;
    const uint64_t words[] = {LOADED_AT + CODE_AT + low, STACK_AT + 4 * low, low, hash_number(bits)};
    return words[bits / PART_SIZE % COUNT_OF(words)];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const DebugSearch search = {0};
    static NativeStack stack;
    Cursor input = cursor_over(data, size);
    unsigned options = (unsigned)cursor_unsigned(&input, 1), word_size = options & NARROW ? 4 : 8;
    Module *module = take_module(&input, options);
    AddressSpace *space = space_create(NULL, 0, 0);
    space_add_mapping(space, &(Mapping){.start = LOADED_AT, .end = LOADED_AT + IMAGE_SIZE, .path = ""},
                      module);

    Cursor words = take_part(&input);
    uint8_t bytes[STACK_WORDS * sizeof(uint64_t)];
    Capture capture = {.registers = {.pc = take_word(&words), .word_size = (uint8_t)word_size},
                       .windows = {{STACK_AT, bytes, (size_t)STACK_WORDS * word_size}}};
    registers_set(&capture.registers, arch_sp_register(word_size), STACK_AT);
    if (!(options & WITHOUT_FP))
        registers_set(&capture.registers, arch_fp_register(word_size), take_word(&words));
    for (size_t i = 0; i < STACK_WORDS; i++)
        memcpy(bytes + i * word_size, &(uint64_t){take_word(&words)}, word_size);

    Unwinder *unwinder = unwinder_create((options & METHOD_MASK) % (UNWIND_FRAME_POINTER + 1), &search);
    unwinder_walk(unwinder, space, &capture, &stack);
    for (size_t i = 0; i < stack.count; i++)
        if (stack.frames[i].module != module || stack.frames[i].address > IMAGE_SIZE)
            abort();
    unwinder_destroy(unwinder);
    space_destroy(space);
    module_destroy(module);
    return 0;
}
