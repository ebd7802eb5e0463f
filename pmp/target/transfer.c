#include "target/transfer.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/file_status.h"
#include "base/text.h"
#include "target/memory.h"
#include "target/proc.h"

enum {
    LONGEST_TRANSFER = 0x7ffff000, /* the kernel shortens any that is longer; see read(2) */
    RANDOM_BLOCK = 64,             /* devices look for a signal only between blocks of this size, or pages */
    LARGE_READ = 256 << 10,
    NO_FLAGS = 0,
    PATH_SIZE = 48,
};

typedef struct {
    const char *name;
    enum { READS, GETS_RANDOM, RECEIVES, WRITES, SENDS } action;
    enum { IN_BUFFER, IN_VECTOR, IN_MESSAGE } size;
    unsigned flags; /* which argument has the MSG_ flags */
} Shape;

/* splice is left out: it is short whenever its pipe runs full or dry, so callers loop. */
static const Shape shapes[] = {
    {"read", READS, IN_BUFFER, NO_FLAGS},      {"pread64", READS, IN_BUFFER, NO_FLAGS},
    {"readv", READS, IN_VECTOR, NO_FLAGS},     {"preadv", READS, IN_VECTOR, NO_FLAGS},
    {"preadv2", READS, IN_VECTOR, NO_FLAGS},   {"getrandom", GETS_RANDOM, IN_BUFFER, NO_FLAGS},
    {"recvfrom", RECEIVES, IN_BUFFER, 3},      {"recvmsg", RECEIVES, IN_MESSAGE, 2},
    {"write", WRITES, IN_BUFFER, NO_FLAGS},    {"writev", WRITES, IN_VECTOR, NO_FLAGS},
    {"pwritev2", WRITES, IN_VECTOR, NO_FLAGS}, {"sendto", SENDS, IN_BUFFER, 3},
    {"sendmsg", SENDS, IN_MESSAGE, 2},
};

/* NULL unless the call, with these flags, is whole when nothing disturbs it. */
static const Shape *shape_of(const Syscall *call, unsigned word_size)
{
    const char *name = arch_syscall_name(call->number, word_size);
    for (const Shape *shape = shapes; name && shape < shapes + COUNT_OF(shapes); shape++) {
        if (strcmp(shape->name, name) != 0)
            continue;
        uint64_t flags = shape->flags == NO_FLAGS ? 0 : call->arguments[shape->flags];
        bool may_be_short = (flags & MSG_DONTWAIT) || (shape->action == RECEIVES && !(flags & MSG_WAITALL));
        return may_be_short ? NULL : shape;
    }
    return NULL;
}

TransferKind transfer_kind(const Syscall *call, unsigned word_size)
{
    const Shape *shape = shape_of(call, word_size);
    if (!shape || shape->action == READS || shape->action == GETS_RANDOM)
        return TRANSFER_SAFE;
    return shape->action == SENDS ? TRANSFER_SEND : TRANSFER_TRUSTED;
}

static uint64_t vector_size(pid_t tid, uint64_t address, uint64_t count, unsigned word_size)
{
    uint8_t bytes[sizeof(uint64_t) * 2 * IOV_MAX];
    if (count > IOV_MAX || !memory_read(memory_of_thread(tid), address, bytes, count * 2 * word_size))
        return 0;
    Cursor vector = cursor_over(bytes, count * 2 * word_size);
    uint64_t size = 0;
    while (cursor_take(&vector, word_size) && !vector.overrun)
        size += cursor_unsigned(&vector, word_size);
    return size;
}

static uint64_t message_size(pid_t tid, uint64_t address, unsigned word_size)
{
    /* The third and fourth words of a msghdr are its vector and count. */
    uint8_t bytes[2 * sizeof(uint64_t)];
    size_t size = 2 * (size_t)word_size;
    if (!memory_read(memory_of_thread(tid), address + size, bytes, size))
        return 0;
    Cursor header = cursor_over(bytes, size);
    uint64_t vector = cursor_unsigned(&header, word_size);
    return vector_size(tid, vector, cursor_unsigned(&header, word_size), word_size);
}

static uint64_t size_asked(pid_t tid, const Shape *shape, const Syscall *call, unsigned word_size)
{
    const uint64_t *arguments = call->arguments;
    uint64_t size = shape->action == GETS_RANDOM ? arguments[1]
                    : shape->size == IN_BUFFER   ? arguments[2]
                    : shape->size == IN_VECTOR   ? vector_size(tid, arguments[1], arguments[2], word_size)
                                                 : message_size(tid, arguments[1], word_size);
    return size < LONGEST_TRANSFER ? size : LONGEST_TRANSFER;
}

static bool is_endless_device(const FileStatus *file)
{
    enum { ZERO = 5, FULL = 7, RANDOM = 8, URANDOM = 9 };
    unsigned minor = file->minor;
    return S_ISCHR(file->type) && file->major == MEM_MAJOR &&
           (minor == ZERO || minor == FULL || minor == RANDOM || minor == URANDOM);
}

static bool blocks(pid_t tid, int descriptor)
{
    char *facts = proc_read(NULL, "/proc/%d/fdinfo/%d", tid, descriptor);
    bool waits = facts && !(proc_number(facts, "flags", 8) & O_NONBLOCK);
    free(facts);
    return waits;
}

static bool carries_datagrams(const char *path)
{
    char protocol[32] = "";
    return getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) > 0 &&
           (text_starts_with(protocol, "UDP") || text_starts_with(protocol, "NETLINK"));
}

static bool describe_descriptor(pid_t tid, uint64_t argument, char path[PATH_SIZE], FileStatus *file)
{
    snprintf(path, PATH_SIZE, "/proc/%d/fd/%d", tid, (int)argument);
    return file_status(AT_FDCWD, path, file);
}

static CutKind judge_short_transfer(const Cut *cut, const Shape *shape, uint64_t first_argument)
{
    if (shape->action == READS && cut->moved % RANDOM_BLOCK)
        return CUT_NONE;
    if (first_argument == ARGUMENT_LOST)
        return shape->action != READS || cut->asked >= LARGE_READ ? CUT_POSSIBLE : CUT_NONE;
    if (shape->action == GETS_RANDOM)
        return CUT_REPEATABLE;
    char path[PATH_SIZE];
    FileStatus file;
    if (!describe_descriptor(cut->tid, first_argument, path, &file))
        return CUT_NONE;
    if (shape->action == READS)
        return is_endless_device(&file) ? CUT_REPEATABLE : CUT_NONE;
    bool is_stream =
        S_ISFIFO(file.type) || S_ISCHR(file.type) || (S_ISSOCK(file.type) && !carries_datagrams(path));
    return is_stream && blocks(cut->tid, (int)first_argument) ? CUT_FINAL : CUT_NONE;
}

/* The kernel has moved the position on: the one that `position_address` points to, or else the file's own. */
static bool has_bytes_left(pid_t tid, uint64_t descriptor, uint64_t position_address)
{
    char path[PATH_SIZE];
    FileStatus file;
    if (descriptor == ARGUMENT_LOST || !describe_descriptor(tid, descriptor, path, &file) ||
        !S_ISREG(file.type))
        return false;
    uint64_t position = 0;
    if (position_address)
        return memory_read(memory_of_thread(tid), position_address, &position, sizeof position) &&
               position < file.size;
    char *facts = proc_read(NULL, "/proc/%d/fdinfo/%d", tid, (int)descriptor);
    bool has_left = facts && proc_number(facts, "pos", 10) < file.size;
    free(facts);
    return has_left;
}

/* A copy from a file is short by nature only at the file's end, or into a pipe or a socket that does not
 * block. A file server may also answer copy_file_range in part. */
static Cut find_cut_copy(pid_t tid, const char *name, const Syscall *call)
{
    const uint64_t *arguments = call->arguments;
    bool is_sendfile = !strcmp(name, "sendfile");
    uint64_t asked = arguments[is_sendfile ? 3 : 4];
    Cut cut = {CUT_NONE, tid, name, (uint64_t)call->result,
               .asked = asked < LONGEST_TRANSFER ? asked : LONGEST_TRANSFER};
    if (cut.moved >= cut.asked || !has_bytes_left(tid, arguments[is_sendfile], arguments[is_sendfile + 1]))
        return cut;
    char path[PATH_SIZE];
    FileStatus file;
    if (!is_sendfile || arguments[0] == ARGUMENT_LOST)
        cut.kind = CUT_POSSIBLE;
    else if (describe_descriptor(tid, arguments[0], path, &file) &&
             (S_ISREG(file.type) || (S_ISSOCK(file.type) && blocks(tid, (int)arguments[0]))))
        cut.kind = CUT_FINAL;
    return cut;
}

Cut transfer_find_cut(pid_t tid, const Syscall *call, unsigned word_size)
{
    const char *name = call->result > 0 ? arch_syscall_name(call->number, word_size) : NULL;
    if (name && (!strcmp(name, "sendfile") || !strcmp(name, "copy_file_range")))
        return find_cut_copy(tid, name, call);
    const Shape *shape = call->result > 0 ? shape_of(call, word_size) : NULL;
    if (!shape)
        return (Cut){0};
    Cut cut = {.tid = tid,
               .call = shape->name,
               .moved = (uint64_t)call->result,
               .asked = size_asked(tid, shape, call, word_size)};
    if (cut.moved < cut.asked)
        cut.kind = judge_short_transfer(&cut, shape, call->arguments[0]);
    return cut;
}

/* The address and size of the part of a vector that its first `moved` bytes leave. */
static bool find_piece(pid_t tid, const uint64_t vector[2], uint64_t moved, uint64_t piece[2])
{
    for (uint64_t i = 0; i < vector[1] && i < IOV_MAX; i++, moved -= piece[1]) {
        if (!memory_read(memory_of_thread(tid), vector[0] + i * 2 * sizeof *piece, piece, 2 * sizeof *piece))
            return false;
        if (moved < piece[1]) {
            piece[0] += moved;
            piece[1] -= moved;
            return true;
        }
    }
    return false;
}

uint64_t transfer_find_rest(pid_t tid, const Syscall *call, Syscall *rest)
{
    static const long numbers[] = {[READS] = SYS_read,
                                   [GETS_RANDOM] = SYS_getrandom,
                                   [RECEIVES] = SYS_recvfrom,
                                   [WRITES] = SYS_write,
                                   [SENDS] = SYS_sendto};
    const Shape *shape = shape_of(call, sizeof(uint64_t));
    uint64_t moved = (uint64_t)call->result;
    if (!shape || moved >= size_asked(tid, shape, call, sizeof(uint64_t)))
        return 0;
    const uint64_t *buffer = call->arguments + (shape->action != GETS_RANDOM);
    uint64_t vector[] = {buffer[0], buffer[1]}, piece[] = {buffer[0] + moved, buffer[1] - moved};
    if (shape->size == IN_MESSAGE &&
        !memory_read(memory_of_thread(tid), buffer[0] + sizeof vector, vector, sizeof vector))
        return 0;
    if (shape->size != IN_BUFFER && !find_piece(tid, vector, moved, piece))
        return 0;
    piece[1] = piece[1] < LONGEST_TRANSFER - moved ? piece[1] : LONGEST_TRANSFER - moved;
    *rest = (Syscall){numbers[shape->action],
                      {call->arguments[0], piece[0], piece[1],
                       shape->flags == NO_FLAGS ? 0 : call->arguments[shape->flags]},
                      call->sp,
                      call->pc,
                      0};
    if (shape->action == GETS_RANDOM)
        memcpy(rest->arguments, (uint64_t[]){piece[0], piece[1], call->arguments[2]}, 3 * sizeof *piece);
    return piece[1];
}
