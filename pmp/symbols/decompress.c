#include "symbols/decompress.h"

#include <elf.h>
#include <lzma.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

#include "base/alloc.h"

enum {
    COMPRESSION_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which glibc before 2.37 lacks */
    /* Real debug information shrinks 3 to 20 times; small, repetitive sections shrink more. */
    MAX_RATIO = 64,
    ALWAYS_ALLOWED_SIZE = 16 << 20,
    MAX_XZ_MEMORY = 80 << 20, /* xz -9 needs 65 MiB */
    MAX_XZ_SIZE = 256 << 20,
};
#define MAX_SECTION_SIZE (UINT64_C(4) << 30)

static uint64_t size_limit(Cursor compressed, uint64_t most)
{
    uint64_t limit = ALWAYS_ALLOWED_SIZE + MAX_RATIO * (uint64_t)compressed.left;
    return limit < most ? limit : most;
}

static void *expand(Cursor compressed, uint64_t method, uint64_t size)
{
    if (compressed.overrun || size > size_limit(compressed, MAX_SECTION_SIZE))
        return NULL;
    uint8_t *bytes = malloc(size + 1); /* lack of memory only costs this section */
    if (!bytes)
        return NULL;
    bool whole = false;
    if (method == ELFCOMPRESS_ZLIB) {
        uLongf written = size;
        whole = uncompress(bytes, &written, compressed.next, compressed.left) == Z_OK && written == size;
    } else if (method == COMPRESSION_ZSTD) {
        whole = ZSTD_decompress(bytes, size, compressed.next, compressed.left) == size;
    }
    if (!whole) {
        free(bytes);
        return NULL;
    }
    bytes[size] = 0;
    return bytes;
}

void *decompress_section(Cursor contents, unsigned word_size, size_t *size)
{
    uint32_t method = (uint32_t)cursor_unsigned(&contents, word_size);
    *size = cursor_unsigned(&contents, word_size);
    cursor_take(&contents, word_size); /* ch_addralign */
    return expand(contents, method, *size);
}

void *decompress_zdebug(Cursor contents, size_t *size)
{
    const uint8_t *magic = cursor_take(&contents, 4);
    *size = __builtin_bswap64(cursor_unsigned(&contents, 8));
    return magic && !memcmp(magic, "ZLIB", 4) ? expand(contents, ELFCOMPRESS_ZLIB, *size) : NULL;
}

void *decompress_xz(Cursor contents, size_t *size)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = lzma_stream_decoder(&stream, MAX_XZ_MEMORY, 0);
    stream.next_in = contents.next;
    stream.avail_in = contents.left;
    uint8_t *bytes = NULL;
    for (size_t room = 1 << 16; result == LZMA_OK && room <= size_limit(contents, MAX_XZ_SIZE); room *= 2) {
        bytes = xreallocarray(bytes, room + 1, 1);
        stream.next_out = bytes + stream.total_out;
        stream.avail_out = room - stream.total_out;
        result = lzma_code(&stream, LZMA_FINISH);
    }
    *size = stream.total_out;
    lzma_end(&stream);
    if (result != LZMA_STREAM_END || !bytes) {
        free(bytes);
        return NULL;
    }
    bytes[*size] = 0;
    return bytes;
}
