/* Spins in code that it has generated, under main > outer > run. Usage: generated MODE
 *
 *   frameless, framed   without and with a frame pointer; named in a perf map
 *   registered          described through GDB's JIT interface, by the object file in $OBJECT
 *   scrambled           the same, after damage to that file that $SEED chooses, in a list that is a circle
 */
#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct entry {
    struct entry *next, *previous;
    const char *image;
    uint64_t size;
} entry;

struct {
    uint32_t version, action;
    struct entry *relevant, *first;
} __jit_debug_descriptor = {1, 0, NULL, NULL};

static void (*volatile function)(void);

__attribute__((noinline)) static void run(void)
{
    puts("ready");
    fflush(stdout);
    function();
    puts("");
}

__attribute__((noinline)) static void outer(void)
{
    run();
    puts("");
}

static void write_loop(unsigned char *code, int has_frame)
{
    enum { JUMP_AT = 100 };
    int start = has_frame ? 4 : 0;
    memset(code, 0x90, JUMP_AT);
    memcpy(code, "\x55\x48\x89\xe5", start);
    code[JUMP_AT] = 0xeb;
    code[JUMP_AT + 1] = (unsigned char)(start - JUMP_AT - 2);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx 200 jitted\n", (unsigned long)code);
    fclose(map);
}

/* Its code needs no relocation. */
static void load_object(unsigned char *code, int scrambles)
{
    static char image[1 << 16];
    entry.image = image;
    entry.size = fread(image, 1, sizeof image, fopen(getenv("OBJECT"), "r"));
    Elf64_Ehdr *header = (Elf64_Ehdr *)image;
    Elf64_Shdr *sections = (Elf64_Shdr *)(image + header->e_shoff);
    for (int i = 0; i < header->e_shnum; i++)
        if (sections[i].sh_flags & SHF_EXECINSTR && sections[i].sh_size)
            sections[i].sh_addr = (uintptr_t)memcpy(code, image + sections[i].sh_offset, sections[i].sh_size);
    srand(scrambles ? atoi(getenv("SEED")) : 0);
    for (int i = 0; i < 40 * scrambles; i++)
        image[SELFMAG + rand() % (entry.size - SELFMAG)] = (char)rand();
    entry.next = scrambles ? &entry : NULL;
    __jit_debug_descriptor.first = &entry;
}

int main(int argc, char **argv)
{
    unsigned char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (argc > 1 && argv[1][0] == 'f')
        write_loop(code, !strcmp(argv[1], "framed"));
    else
        load_object(code, !strcmp(argv[1], "scrambled"));
    function = (void (*)(void))code;
    outer();
    return 0;
}
