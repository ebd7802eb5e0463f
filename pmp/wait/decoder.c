#include "wait/decoder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/file_status.h"
#include "base/text.h"
#include "target/syscall_traits.h"
#include "wait/futex_wait.h"
#include "wait/sockets.h"

struct WaitDecoder {
    LockCalls lock_calls;
    Sockets sockets;
    PidList children;
};

WaitDecoder *wait_decoder_create(bool has_others)
{
    WaitDecoder *decoder = xcalloc(1, sizeof *decoder);
    decoder->sockets.seeks_peers = has_others;
    return decoder;
}

void wait_decoder_destroy(WaitDecoder *decoder)
{
    lock_calls_deinit(&decoder->lock_calls);
    sockets_deinit(&decoder->sockets);
    VECTOR_FREE(&decoder->children);
    free(decoder);
}

void wait_decoder_forget_module(WaitDecoder *decoder, const Module *module)
{
    lock_calls_forget_module(&decoder->lock_calls, module);
}

bool wait_decoder_is_ready(const WaitDecoder *decoder)
{
    return budget_allows(&decoder->sockets.budget);
}

static void set_label(WaitLabel label, const char *text)
{
    snprintf(label, sizeof(WaitLabel), "%s", text);
}

static const char *decode_futex(WaitDecoder *decoder, const Sleeper *sleeper, Wait *wait)
{
    const RuntimeSample *sample = sleeper->sample;
    Runtime runtime = sleeper->runtime;
    if (sleeper->gil == GIL_WAITING) { /* its timeout only makes it ask again */
        *wait = (Wait){.kind = OBJECT_GIL, .source = HOLDER_OF_GIL, .futex = wait->futex, .is_endless = true};
        return "GIL";
    }
    const char *label = NULL;
    if (runtime.ops && runtime.ops->find_wait(runtime.self, sample, wait->futex, &wait->runtime)) {
        wait->kind = wait->runtime.kind;
        wait->source = wait->kind == OBJECT_CONDITION ? HOLDER_UNRECORDED : HOLDER_IN_RUNTIME;
        wait->identity = wait->runtime.address;
        wait->is_inferable = wait->kind == OBJECT_LOCK;
        label = wait->runtime.type;
    } else {
        label = futex_wait_decode(lock_call_find(&decoder->lock_calls, sample->native), sample->call,
                                  sleeper->word_size, sample->capture->memory, wait);
    }
    wait->is_endless = !wait->has_timeout && wait->source != HOLDER_UNRECORDED;
    return label;
}

/* `id` is as the parent sees it, or 0 for any child. */
static void decode_child(WaitDecoder *decoder, const Sleeper *sleeper, pid_t id, Wait *wait, WaitLabel label)
{
    PidList *children = &decoder->children;
    children->count = 0;
    if (sleeper->probe)
        thread_probe_children(sleeper->probe, children);
    if (id) {
        VECTOR_FOR_EACH (child, children)
            if (!wait->child && (*child == id || children->count == 1) && proc_inner_id(*child) == id)
                wait->child = *child;
    } else if (children->count == 1) {
        wait->child = children->items[0];
    }
    char *name = wait->child ? proc_name(wait->child) : NULL;
    wait->kind = id || wait->child ? OBJECT_CHILD : OBJECT_CHILDREN;
    wait->source = wait->child ? HOLDER_CHILD : HOLDER_UNRECORDED;
    wait->identity = (uint64_t)wait->child;
    wait->is_endless = true;
    /* A fresh fork has its parent's name until it calls exec. */
    ThreadStatus status;
    wait->is_provisional =
        name && sleeper->probe && thread_probe_status(sleeper->probe, &status) && !strcmp(name, status.name);
    snprintf(label, sizeof(WaitLabel), "%s%s%s", wait->kind == OBJECT_CHILD ? "child" : "children",
             name ? " " : "", name ? name : "");
    free(name);
}

static void decode_socket(WaitDecoder *decoder, const Sleeper *sleeper, Wait *wait, WaitLabel label)
{
    const AwaitedDescriptor *descriptor = sleeper->descriptor;
    uint64_t inode = strtoull(descriptor->link + strlen("socket:["), NULL, 10);
    Socket socket = sockets_describe(&decoder->sockets, sleeper->probe->tid, inode, descriptor->protocol);
    char link[48];
    snprintf(link, sizeof link, "socket:[%" PRIu64 "]", socket.peer);
    wait->kind = socket.kind == OBJECT_CLIENT && wait->writes ? OBJECT_PEER : socket.kind;
    wait->source = socket.peer ? HOLDER_OTHER_END : HOLDER_UNRECORDED;
    wait->other_end = hash_text(link);
    wait->is_provisional = socket.is_provisional;
    set_label(label, socket.label);
}

static unsigned file_type(pid_t tid, int fd)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
    FileStatus file;
    return file_status(AT_FDCWD, path, &file) ? file.type : 0;
}

static void decode_descriptor(WaitDecoder *decoder, const Sleeper *sleeper, const char *name, Wait *wait,
                              WaitLabel label)
{
    const AwaitedDescriptor *descriptor = sleeper->descriptor;
    const RuntimeSample *sample = sleeper->sample;
    pid_t tid = sleeper->probe->tid;
    wait->identity = wait->other_end = hash_text(descriptor->link);
    wait->writes = descriptor->writes;
    if (text_starts_with(descriptor->link, "socket:[")) {
        decode_socket(decoder, sleeper, wait, label);
        return;
    }
    set_label(label, descriptor->label);
    bool is_flock = !strcmp(name, "flock");
    if ((is_flock || !strcmp(name, "fcntl")) &&
        file_lock_from_call(tid, sample->call, is_flock, sleeper->word_size, sample->capture->memory,
                            &wait->file_lock)) {
        wait->kind = OBJECT_FILE_LOCK;
        wait->source = HOLDER_OF_FILE;
        wait->is_endless = true;
        return;
    }
    unsigned type = *descriptor->link == '/'                      ? file_type(tid, descriptor->fd)
                    : text_starts_with(descriptor->link, "pipe:") ? S_IFIFO
                                                                  : 0;
    if (type == S_IFIFO) {
        wait->kind = OBJECT_PIPE;
        wait->source = descriptor->reads != descriptor->writes ? HOLDER_OTHER_END : HOLDER_UNRECORDED;
        wait->is_named_pipe = *descriptor->link == '/';
        /* A reader may well be waiting for work. */
        wait->is_endless = text_starts_with(name, "write") && !wait->is_named_pipe;
    } else {
        wait->kind = !type || (type == S_IFCHR && !wait->writes) ? OBJECT_EVENTS : OBJECT_FILE;
    }
}

void wait_decode(WaitDecoder *decoder, const Sleeper *sleeper, Wait *wait, WaitLabel label)
{
    const Syscall *call = sleeper->sample->call;
    const char *name = arch_syscall_name(call->number, sleeper->word_size);
    *wait = (Wait){0};
    *label = '\0';
    if (!name)
        return;
    pid_t first = (pid_t)call->arguments[0];
    if (!strcmp(name, "futex") && futex_wait_from_call(call, wait))
        set_label(label, decode_futex(decoder, sleeper, wait));
    else if (!strcmp(name, "wait4") || !strcmp(name, "waitpid"))
        decode_child(decoder, sleeper, first > 0 ? first : 0, wait, label);
    else if (!strcmp(name, "waitid"))
        decode_child(decoder, sleeper, first == P_PID ? (pid_t)call->arguments[1] : 0, wait, label);
    else if (*sleeper->descriptor->link)
        decode_descriptor(decoder, sleeper, name, wait, label);
    else if (strstr(name, "sleep") || (strstr(name, "select") && !first) ||
             (syscall_traits(call->number, sleeper->word_size) & SYSCALL_POLLS && !call->arguments[1]))
        wait->kind = OBJECT_TIME;
    if (!wait->futex && !decoder->sockets.seeks_peers)
        wait->source = HOLDER_UNRECORDED;
}
