#include "space/fingerprint.h"

#include "base/hash.h"

static const GElf_Phdr *loaded_segment_with(const ElfFile *file, uint64_t offset)
{
    VECTOR_FOR_EACH (segment, &file->segments)
        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz)
            return segment;
    return NULL;
}

Fingerprint fingerprint_of(LoadedModule loaded)
{
    const ElfFile *file = module_file(loaded.module);
    Fingerprint fingerprint = {0};
    Cursor bytes = file->build_id;
    uint64_t offset = bytes.left ? (uint64_t)(bytes.next - file->bytes) : 0;
    const GElf_Phdr *segment = loaded_segment_with(file, offset);
    if (bytes.left && segment) {
        fingerprint.is_build_id = true;
        fingerprint.address = loaded.bias + segment->p_vaddr + (offset - segment->p_offset);
    } else {
        segment = elf_file_segment(file, PT_LOAD);
        bool is_constant = segment && !(segment->p_flags & PF_W);
        bytes = is_constant ? elf_file_at(file, segment->p_vaddr) : (Cursor){0};
        fingerprint.address = is_constant ? loaded.bias + segment->p_vaddr : 0;
    }
    fingerprint.size = bytes.left < LARGEST_FINGERPRINT ? bytes.left : LARGEST_FINGERPRINT;
    fingerprint.hash = hash_bytes(bytes.next, fingerprint.size);
    return fingerprint;
}

bool fingerprint_matches(const Fingerprint *fingerprint, const void *bytes)
{
    return hash_bytes(bytes, fingerprint->size) == fingerprint->hash;
}

bool fingerprint_is_in_memory(const Fingerprint *fingerprint, Memory memory)
{
    uint8_t bytes[LARGEST_FINGERPRINT];
    return memory_read(memory, fingerprint->address, bytes, fingerprint->size) &&
           fingerprint_matches(fingerprint, bytes);
}
