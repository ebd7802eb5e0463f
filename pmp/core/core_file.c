#include "core/core_file.h"

#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arch/registers.h"
#include "base/alloc.h"

enum { MOST_SEGMENTS = 1 << 22, LARGEST_NOTES = 1 << 30, MOST_THREADS = 1 << 20 };

/* struct elf_prstatus: a short siginfo, the signal, two masks, four ids, four times, the registers and a
 * flag. */
static void read_status(CoreFile *core, Cursor note)
{
    size_t word = core->word_size;
    CoreThread thread = {0};
    cursor_take(&note, 12);
    thread.signal = (int)cursor_unsigned(&note, 2);
    cursor_take(&note, 2 + 2 * word);
    thread.tid = (pid_t)cursor_unsigned(&note, 4);
    cursor_take(&note, 12 + 8 * word);
    thread.regset = cursor_over(note.next, note.left > word ? note.left - word : 0);
    if (!note.overrun && thread.tid > 0 && core->threads.count < MOST_THREADS)
        VECTOR_PUSH(&core->threads, thread);
}

/* struct elf_prpsinfo ends in four ids, the name and the command line. */
static void read_process(CoreFile *core, Cursor note)
{
    enum { IDS = 16, NAME = sizeof core->name - 1, COMMAND = sizeof core->command - 1 };
    if (note.left < IDS + NAME + COMMAND)
        return;
    const uint8_t *ids = note.next + note.left - COMMAND - NAME - IDS;
    memcpy(&core->pid, ids, sizeof core->pid);
    memcpy(core->name, ids + IDS, NAME);
    memcpy(core->command, ids + IDS + NAME, COMMAND);
    for (size_t end = strlen(core->command); end && core->command[end - 1] == ' '; end--)
        core->command[end - 1] = '\0';
}

static void read_signal(CoreThread *thread, Cursor note, size_t word)
{
    int signal = (int)cursor_unsigned(&note, 4);
    cursor_take(&note, 4);
    int code = (int)cursor_unsigned(&note, 4);
    cursor_take(&note, word - 4);
    thread->address = cursor_unsigned(&note, word);
    thread->code = signal == thread->signal && !note.overrun ? code : 0;
}

static void read_vector(CoreFile *core, Cursor note)
{
    while (note.left >= 2 * (size_t)core->word_size) {
        uint64_t type = cursor_unsigned(&note, core->word_size),
                 value = cursor_unsigned(&note, core->word_size);
        core->entry = type == AT_ENTRY ? value : core->entry;
        core->vdso = type == AT_SYSINFO_EHDR ? value : core->vdso;
    }
}

/* A count, a page size, that many ranges with their offsets in pages, and as many paths. */
static void read_files(CoreFile *core, Cursor note)
{
    size_t word = core->word_size;
    uint64_t count = cursor_unsigned(&note, word), page = cursor_unsigned(&note, word);
    if (count > note.left / (3 * word) || core->files.count)
        return;
    Cursor paths = note;
    cursor_take(&paths, count * 3 * word);
    for (uint64_t last_end = 0; count-- && paths.left && memchr(paths.next, 0, paths.left);) {
        Mapping mapping = {.path = (const char *)paths.next};
        cursor_take(&paths, strlen(mapping.path) + 1);
        mapping.start = cursor_unsigned(&note, word);
        mapping.end = cursor_unsigned(&note, word);
        mapping.file_offset = cursor_unsigned(&note, word) * page;
        if (mapping.start < last_end || mapping.end <= mapping.start)
            continue;
        last_end = mapping.end;
        VECTOR_PUSH(&core->files, mapping);
    }
}

static void read_note(CoreFile *core, uint32_t type, Cursor note)
{
    CoreThread *last = core->threads.count ? &core->threads.items[core->threads.count - 1] : NULL;
    if (type == NT_PRSTATUS)
        read_status(core, note);
    else if (type == NT_PRPSINFO)
        read_process(core, note);
    else if (type == NT_AUXV)
        read_vector(core, note);
    else if (type == NT_FILE)
        read_files(core, note);
    else if (type == NT_SIGINFO && last)
        read_signal(last, note, core->word_size);
    else if (type == NT_ARM_TLS && last)
        last->thread_pointer = cursor_unsigned(&note, core->word_size);
}

static void read_notes(CoreFile *core, const GElf_Phdr *segment)
{
    uint64_t left = segment->p_offset < core->size ? core->size - segment->p_offset : 0;
    uint64_t size = segment->p_filesz < left ? segment->p_filesz : left;
    Elf_Data *notes = size && size <= LARGEST_NOTES
                          ? elf_getdata_rawchunk(core->elf, (int64_t)segment->p_offset, size, ELF_T_NHDR)
                          : NULL;
    GElf_Nhdr header;
    for (size_t at = 0, name = 0, body = 0; notes && (at = gelf_getnote(notes, at, &header, &name, &body));) {
        const char *owner = (const char *)notes->d_buf + name;
        if ((header.n_namesz == sizeof "CORE" && !memcmp(owner, "CORE", sizeof "CORE")) ||
            (header.n_namesz == sizeof "LINUX" && header.n_type == NT_ARM_TLS))
            read_note(core, header.n_type,
                      cursor_over((const uint8_t *)notes->d_buf + body, header.n_descsz));
    }
}

static int compare_segments(const void *left, const void *right)
{
    uint64_t a = ((const CoreSegment *)left)->start, b = ((const CoreSegment *)right)->start;
    return (a > b) - (a < b);
}

static void read_segments(CoreFile *core, size_t count)
{
    GElf_Phdr segment;
    for (size_t i = 0, notes = 0; i < count && gelf_getphdr(core->elf, (int)i, &segment); i++) {
        if (segment.p_offset + segment.p_filesz > core->meant_size)
            core->meant_size = segment.p_offset + segment.p_filesz;
        if (segment.p_type == PT_NOTE && !notes++)
            read_notes(core, &segment);
        if (segment.p_type == PT_LOAD && segment.p_vaddr + segment.p_memsz > segment.p_vaddr)
            VECTOR_PUSH(&core->segments,
                        (CoreSegment){segment.p_vaddr, segment.p_vaddr + segment.p_memsz, segment.p_offset,
                                      segment.p_filesz < segment.p_memsz ? segment.p_filesz : segment.p_memsz,
                                      segment.p_flags & PF_X});
    }
    if (core->segments.count)
        qsort(core->segments.items, core->segments.count, sizeof(CoreSegment), compare_segments);
}

bool core_file_open(CoreFile *core, int fd, Error *error)
{
    struct stat status = {0};
    fstat(fd, &status);
    elf_version(EV_CURRENT);
    *core = (CoreFile){.fd = fd, .elf = elf_begin(fd, ELF_C_READ, NULL), .size = (uint64_t)status.st_size};
    GElf_Ehdr header;
    size_t count = 0;
    if (!core->elf || !gelf_getehdr(core->elf, &header) || elf_getphdrnum(core->elf, &count))
        return error_set(error, "its headers are damaged or cut short");
    if (header.e_type != ET_CORE)
        return error_set(error, "it is a program or a library, not a core");
    if (!arch_runs_machine(header.e_machine) || header.e_ident[EI_DATA] != ELFDATA2LSB) {
        error_set(error, "it is the core of another kind of CPU");
        return error_advise(error, "Save it there with pmp --load CORE -o FILE.pprof, which opens anywhere.");
    }
    if (count > MOST_SEGMENTS)
        return error_set(error, "it has more than the limit of %d segments", MOST_SEGMENTS);
    core->word_size = header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    read_segments(core, count);
    return core->threads.count || error_set(error, core->meant_size > core->size || count < header.e_phnum
                                                       ? "it is cut short before its list of threads"
                                                       : "it lists no threads");
}

void core_file_close(CoreFile *core)
{
    elf_end(core->elf);
    close(core->fd);
    VECTOR_FREE(&core->segments);
    VECTOR_FREE(&core->threads);
    VECTOR_FREE(&core->files);
}

/* Segments and mappings both begin with their start and end. */
static int compare_to_range(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const uint64_t *range = element;
    return (address >= range[1]) - (address < range[0]);
}

const CoreSegment *core_segment_at(const CoreFile *core, uint64_t address)
{
    return core->segments.count ? bsearch(&address, core->segments.items, core->segments.count,
                                          sizeof(CoreSegment), compare_to_range)
                                : NULL;
}

const Mapping *core_mapping_at(const CoreFile *core, uint64_t address)
{
    return core->files.count
               ? bsearch(&address, core->files.items, core->files.count, sizeof(Mapping), compare_to_range)
               : NULL;
}

bool core_dumped(const CoreFile *core, uint64_t address)
{
    const CoreSegment *segment = core_segment_at(core, address);
    return segment && address - segment->start < segment->dumped;
}

size_t core_read(const CoreFile *core, uint64_t address, void *into, size_t size)
{
    size_t done = 0;
    while (done < size && core_dumped(core, address + done)) {
        const CoreSegment *segment = core_segment_at(core, address + done);
        uint64_t skipped = address + done - segment->start, left = segment->dumped - skipped;
        ssize_t got = pread(core->fd, (char *)into + done, left < size - done ? left : size - done,
                            (off_t)(segment->offset + skipped));
        if (got <= 0)
            break;
        done += (size_t)got;
    }
    return done;
}
