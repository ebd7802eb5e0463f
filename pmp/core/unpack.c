#include "core/unpack.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <lz4frame.h>
#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/alloc.h"

enum { CHUNK = 1 << 18, HOLE = 4096, XZ_MEMORY = 1 << 30 };

/* Past this, a core counts as cut. */
#define LARGEST_CORE (UINT64_C(1) << 40)

typedef enum { PLAIN, GZIP, XZ, ZSTD, LZ4 } Packing;

typedef struct {
    FILE *file;
    Packing packing;
    z_stream gzip;
    lzma_stream xz;
    ZSTD_DCtx *zstd;
    LZ4F_dctx *lz4;
    bool is_damaged;
    size_t next, size; /* of `packed` */
    uint8_t packed[CHUNK], plain[CHUNK];
} Stream;

static bool is_regular(FILE *file)
{
    struct stat status;
    return !fstat(fileno(file), &status) && S_ISREG(status.st_mode);
}

static Stream *stream_open(FILE *file)
{
    static const char *const magics[] = {
        [GZIP] = "\x1f\x8b", [XZ] = "\3757zXZ", [ZSTD] = "\x28\xb5\x2f\xfd", [LZ4] = "\x04\x22\x4d\x18"};
    enum { GZIP_ONLY = 16, FIRST_READ = 4096 };
    Stream *stream = xcalloc(1, sizeof *stream);
    stream->file = file;
    stream->size = fread(stream->packed, 1, FIRST_READ, file);
    for (Packing packing = GZIP; packing <= LZ4; packing++)
        if (!memcmp(stream->packed, magics[packing], strlen(magics[packing])))
            stream->packing = packing;
    if (stream->packing == GZIP)
        stream->is_damaged = inflateInit2(&stream->gzip, MAX_WBITS + GZIP_ONLY) != Z_OK;
    else if (stream->packing == XZ)
        stream->is_damaged = lzma_stream_decoder(&stream->xz, XZ_MEMORY, LZMA_CONCATENATED) != LZMA_OK;
    else if (stream->packing == ZSTD)
        stream->is_damaged = !(stream->zstd = ZSTD_createDCtx());
    else if (stream->packing == LZ4)
        stream->is_damaged = LZ4F_isError(LZ4F_createDecompressionContext(&stream->lz4, LZ4F_VERSION));
    return stream;
}

static void stream_close(Stream *stream)
{
    inflateEnd(&stream->gzip);
    lzma_end(&stream->xz);
    ZSTD_freeDCtx(stream->zstd);
    LZ4F_freeDecompressionContext(stream->lz4);
    free(stream);
}

/* Sets how much it took and made. False on an error. */
static bool step(Stream *stream, const uint8_t *from, size_t *taken, uint8_t *to, size_t *made)
{
    if (stream->packing == GZIP) {
        z_stream *gzip = &stream->gzip;
        gzip->next_in = (Bytef *)from;
        gzip->avail_in = (uInt)*taken;
        gzip->next_out = to;
        gzip->avail_out = (uInt)*made;
        int status = inflate(gzip, Z_NO_FLUSH);
        *taken -= gzip->avail_in;
        *made -= gzip->avail_out;
        return status == Z_OK || (status == Z_STREAM_END && inflateReset(gzip) == Z_OK);
    }
    if (stream->packing == XZ) {
        lzma_stream *xz = &stream->xz;
        xz->next_in = from;
        xz->avail_in = *taken;
        xz->next_out = to;
        xz->avail_out = *made;
        lzma_ret status = lzma_code(xz, LZMA_RUN);
        *taken -= xz->avail_in;
        *made -= xz->avail_out;
        return status == LZMA_OK;
    }
    if (stream->packing == ZSTD) {
        ZSTD_inBuffer in = {from, *taken, 0};
        ZSTD_outBuffer out = {to, *made, 0};
        size_t status = ZSTD_decompressStream(stream->zstd, &out, &in);
        *taken = in.pos;
        *made = out.pos;
        return !ZSTD_isError(status);
    }
    if (stream->packing == LZ4)
        return !LZ4F_isError(LZ4F_decompress(stream->lz4, to, made, from, taken, NULL));
    *taken = *made = *taken < *made ? *taken : *made;
    memcpy(to, from, *made);
    return true;
}

/* Fills `plain` with that many bytes, or as many as there are. */
static size_t stream_read(Stream *stream, size_t wanted)
{
    size_t size = 0;
    for (size_t taken = 1, made = 1; size < wanted && (taken || made) && !stream->is_damaged;) {
        if (stream->next == stream->size) {
            stream->next = 0;
            stream->size = fread(stream->packed, 1, sizeof stream->packed, stream->file);
        }
        taken = stream->size - stream->next;
        made = wanted - size;
        stream->is_damaged =
            !step(stream, stream->packed + stream->next, &taken, stream->plain + size, &made);
        size += stream->is_damaged ? 0 : made;
        stream->next += taken;
    }
    return size;
}

bool core_is_in(FILE *file)
{
    if (!is_regular(file)) /* only one byte can be put back, and no profile starts with this one */
        return ungetc(getc(file), file) == ELFMAG0;
    long start = ftell(file);
    Stream *stream = stream_open(file);
    bool is_core = stream_read(stream, EI_NIDENT + 2) == EI_NIDENT + 2 &&
                   !memcmp(stream->plain, ELFMAG, SELFMAG) &&
                   stream->plain[EI_NIDENT] + stream->plain[EI_NIDENT + 1] == ET_CORE;
    stream_close(stream);
    clearerr(file);
    fseek(file, start, SEEK_SET);
    return is_core;
}

/* Most of a large core is zeros, which take no room as holes. */
static bool write_sparsely(int fd, const uint8_t *bytes, size_t size, uint64_t offset)
{
    static const uint8_t zeros[HOLE];
    for (size_t start = 0, end = 0; start < size; start = end + HOLE) {
        for (end = start; end < size && (size - end < HOLE || memcmp(bytes + end, zeros, HOLE) != 0);)
            end += size - end < HOLE ? size - end : HOLE;
        errno = ENOSPC;
        if (end > start &&
            pwrite(fd, bytes + start, end - start, (off_t)(offset + start)) != (ssize_t)(end - start))
            return false;
    }
    return true;
}

/* /tmp is often in memory. */
static int copy_out(Stream *stream, Error *error)
{
    const char *chosen = getenv("TMPDIR"), *folder = chosen ? chosen : "/var/tmp";
    char *path = xasprintf("%s/pmp-core-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    bool is_good = fd >= 0 && !unlink(path);
    free(path);
    uint64_t total = 0;
    for (size_t size; is_good && total < LARGEST_CORE && (size = stream_read(stream, CHUNK)); total += size)
        is_good = write_sparsely(fd, stream->plain, size, total);
    if (is_good && !ftruncate(fd, (off_t)total))
        return fd;
    error_set(error, "cannot unpack it into %s: %s", folder, strerror(errno));
    error_advise(error, "TMPDIR names another folder.");
    if (fd >= 0)
        close(fd);
    return -1;
}

int core_unpack(FILE *file, Error *error)
{
    Stream *stream = stream_open(file);
    int fd = stream->packing == PLAIN && is_regular(file) ? fcntl(fileno(file), F_DUPFD_CLOEXEC, 0) : -1;
    fd = fd < 0 ? copy_out(stream, error) : fd;
    stream_close(stream);
    return fd;
}
