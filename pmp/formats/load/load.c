#include "formats/load/load.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "formats/load/readers.h"
#include "profile/excerpt.h"
#include "query/order.h"

enum { HEAD_SIZE = 512, LONGEST_CHATTER = 4 << 20 };

#define MAGIC(bytes) bytes, sizeof(bytes) - 1

static const char save_advice[] = "Save a profile with -o FILE.pprof to open it again.";
static const char unpack_advice[] = "Unpack it first; but for cores, pmp reads gzip only.";

typedef struct {
    const char *magic;
    size_t size;
    const char *kind, *advice;
} UnsupportedFile;

/* What people try to open by mistake. */
static const UnsupportedFile unsupported_files[] = {
    {MAGIC("PERFILE2"), "perf's own data", "Print it first: perf script -i FILE | pmp --load -"},
    {MAGIC("\177ELF"), "a program or a library", "To profile a program, run pmp -- PROGRAM."},
    {MAGIC("MOJ"), "austin's binary output", "Convert it first, with mojo2austin."},
    {MAGIC("#!/"), "a script", "To profile it, run pmp -- INTERPRETER SCRIPT."},
    {MAGIC("<?xml"), "an XML or SVG file", save_advice},
    {MAGIC("{\""), "a JSON file", save_advice},
    {MAGIC("{\n"), "a JSON file", save_advice},
    {MAGIC("digraph "), "a dot graph", save_advice},
    {MAGIC("# callgrind format"), "a callgrind file", save_advice},
    {MAGIC("\x1f\x8b"), "gzipped twice", "Unzip it once first."},
    {MAGIC("\3757zXZ"), "packed with xz", unpack_advice},
    {MAGIC("\x28\xb5\x2f\xfd"), "packed with zstd", unpack_advice},
    {MAGIC("BZh91AY&SY"), "packed with bzip2", unpack_advice},
    {MAGIC("PK\3\4"), "a zip archive", unpack_advice},
    {MAGIC("\xff\xfe\0\0"), "UTF-32 text", "Save it as UTF-8."},
    {MAGIC("\0\0\xfe\xff"), "UTF-32 text", "Save it as UTF-8."},
};

/* NULL if these first bytes may be a profile's. */
static const UnsupportedFile *find_unsupported(const void *head, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(unsupported_files); i++)
        if (size >= unsupported_files[i].size &&
            !memcmp(head, unsupported_files[i].magic, unsupported_files[i].size))
            return &unsupported_files[i];
    return NULL;
}

bool load_foresees_refusal(const char *path, Error *error)
{
    char head[HEAD_SIZE];
    int fd = file_open_regular(-1, path);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, head, sizeof head);
    close(fd);
    bool is_zipped = size >= 2 && !memcmp(head, MAGIC("\x1f\x8b"));
    const UnsupportedFile *file = size > 0 && !is_zipped ? find_unsupported(head, (size_t)size) : NULL;
    if (file)
        error_advise(error, "It is %s. %s", file->kind, file->advice);
    return file;
}

static bool begins(const Input *input, const char *magic, size_t size)
{
    return input->size >= size && !memcmp(input->bytes, magic, size);
}

/* Without a byte order mark, UTF-16 shows in the zero halves of its ASCII characters. */
static Encoding detect_encoding(const Input *input, size_t head)
{
    size_t zeros[2] = {0};
    for (size_t at = 0; at < head; at++)
        zeros[at % 2] += !input->bytes[at];
    if (begins(input, MAGIC("\xff\xfe")) || (zeros[1] > head / 4 && zeros[0] <= head / 16))
        return ENCODING_UTF16_LITTLE;
    if (begins(input, MAGIC("\xfe\xff")) || (zeros[0] > head / 4 && zeros[1] <= head / 16))
        return ENCODING_UTF16_BIG;
    return ENCODING_UTF8;
}

typedef struct {
    bool (*recognise)(const char *line);
    void (*read)(TextProfile *text);
} TextKind;

static const TextKind text_kinds[] = {{folded_recognise, read_folded},
                                      {backtraces_recognise, read_backtraces},
                                      {dumps_recognise, read_dumps},
                                      {perf_script_recognise, read_perf_script}};

/* By the first line that tells, which may come after much of a debugger's chatter. It consumes nothing. */
static const TextKind *find_text_kind(const Input *input, Encoding encoding)
{
    Input *head = input_create(NULL, "", &(Error){0});
    head->bytes = input->bytes;
    head->size = input->size;
    head->ended = true;
    TextLines lines = {head, encoding, .number = 0};
    const TextKind *kind = NULL;
    for (const char *line; !kind && (line = text_lines_next(&lines));)
        for (size_t i = COUNT_OF(text_kinds); i-- > 0 && !kind;)
            kind = text_kinds[i].recognise(line) ? &text_kinds[i] : NULL;
    VECTOR_FREE(&lines.text);
    input_destroy(head);
    return kind ? kind : text_kinds;
}

static bool read_text(Input *input, Encoding encoding, Profile *profile, StringId *measure)
{
    if (!input_fill(input, LONGEST_CHATTER))
        return false;
    TextProfile text = {{input, encoding, .number = 0}, profile, .measure = 0};
    profile->run.suspended = -1;
    find_text_kind(input, encoding)->read(&text);
    *measure = text.measure;
    text_profile_deinit(&text);
    return !text.lines.failed;
}

static bool read_by_content(Input *input, Profile *profile, StringId *measure)
{
    if (!input_fill(input, HEAD_SIZE))
        return false;
    if (!input->size)
        return input_fail(input, NULL, 0, "it is empty");
    const UnsupportedFile *unsupported = find_unsupported(input->bytes, input->size);
    if (unsupported) {
        input_fail(input, NULL, 0, "it is %s, not a profile", unsupported->kind);
        return error_advise(input->error, "%s", unsupported->advice);
    }
    size_t head = input->size < HEAD_SIZE ? input->size : HEAD_SIZE;
    Encoding encoding = detect_encoding(input, head);
    if (encoding == ENCODING_UTF8 && pprof_recognise(input->bytes, head))
        return read_pprof(input, profile, measure);
    const char *zero = encoding == ENCODING_UTF8 ? memchr(input->bytes, 0, head) : NULL;
    if (zero)
        return input_fail(input, "byte", (size_t)(zero - input->bytes),
                          "binary data that is not a pprof file, or is one whose start is damaged");
    return read_text(input, encoding, profile, measure);
}

static Profile *read_stream(FILE *file, const char *name, StringId *measure, Error *error)
{
    Input *input = input_create(file, name, error);
    Profile *profile = profile_create();
    if (!read_by_content(input, profile, measure)) {
        profile_destroy(profile);
        profile = NULL;
    }
    input_destroy(input);
    return profile;
}

Profile *load_stream(FILE *file, const char *name, Error *error)
{
    StringId measure = 0;
    return read_stream(file, name, &measure, error);
}

static Profile *read_path(const char *path, const OtherReader *other, StringId *measure, Error *error)
{
    bool is_standard = !strcmp(path, "-");
    const char *name = is_standard ? "standard input" : path;
    FILE *file = is_standard ? stdin : fopen(path, "rbe");
    if (!file) {
        input_fail(&(Input){.name = path, .error = error}, NULL, 0, "%s", strerror(errno));
        return NULL;
    }
    Profile *profile = other && other->recognises(file) ? other->read(other->context, file, name, error)
                                                        : read_stream(file, name, measure, error);
    if (!is_standard)
        fclose(file);
    return profile;
}

typedef VECTOR(Profile *) Pieces;

static int compare_pieces(const void *left_piece, const void *right_piece)
{
    const RunFacts *left = &(*(Profile *const *)left_piece)->run,
                   *right = &(*(Profile *const *)right_piece)->run;
    return left->recording != right->recording     ? ORDER_OF(left->recording, right->recording)
           : left->start_time != right->start_time ? ORDER_OF(left->start_time, right->start_time)
                                                   : ORDER_OF(right->duration, left->duration);
}

/* The files of two incidents can both have the time between them, which must count once. */
static void add_later_piece(Profile *whole, const Profile *piece)
{
    int64_t overlap = timeline_extent(&whole->timeline).end - (piece->run.start_time - whole->run.start_time);
    if ((double)overlap < piece->timeline.clocks.items[0].period / 2) {
        profile_merge(whole, piece);
        return;
    }
    Profile *rest = excerpt_of_range(piece, (TimeRange){.since = overlap}, &(Error){0});
    if (rest &&
        timeline_extent(&rest->timeline).start < overlap - (int64_t)rest->timeline.clocks.items[0].period)
        profile_add_typed_note(
            whole, NOTE_INACCURACY,
            "some merged pieces overlap where they are coarse, so some samples count twice");
    if (rest)
        profile_merge(whole, rest);
    profile_destroy(rest);
}

/* Takes `more`. */
static void add_to(Profile **sum, Profile *more)
{
    if (*sum) {
        profile_merge(*sum, more);
        profile_destroy(more);
    } else {
        *sum = more;
    }
}

/* Joins those of each recording in order of time, and takes them all. */
static void add_pieces(Profile **sum, Pieces *pieces)
{
    if (pieces->count)
        qsort((void *)pieces->items, pieces->count, sizeof(Profile *), compare_pieces);
    for (size_t next = 0; next < pieces->count;) {
        Profile *whole = pieces->items[next++];
        for (; next < pieces->count && pieces->items[next]->run.recording == whole->run.recording; next++) {
            add_later_piece(whole, pieces->items[next]);
            profile_destroy(pieces->items[next]);
        }
        add_to(sum, whole);
    }
    free((void *)pieces->items);
}

/* `measure` is that of the first file, for the caller to free. */
static Profile *read_alike(const char *path, const OtherReader *other, char **measure, Error *error)
{
    StringId id = 0;
    Profile *profile = read_path(path, other, &id, error);
    if (!profile)
        return NULL;
    const char *own = profile_string(profile, id);
    *measure = *measure ? *measure : xstrdup(own);
    if (!strcmp(*measure, own))
        return profile;
    input_fail(&(Input){.name = path, .error = error}, NULL, 0,
               "it measures %s, and cannot be added to a profile of %s", *own ? own : "time",
               **measure ? *measure : "time");
    profile_destroy(profile);
    return NULL;
}

/* A sum past the limit could be saved, and then not be opened. */
static bool check_sum(const Profile *profile, Error *error)
{
    uint64_t room = INPUT_MAX_SAMPLES, count = 0;
    for (SampleId id = 0; id < profile_sample_count(profile); id++, room -= count) {
        profile_sample(profile, id, &count);
        if (count > room)
            return error_set(error,
                             "cannot merge the profiles: the counts add up to more than the limit of 2^53");
    }
    return true;
}

Profile *load_profiles(const char *const *paths, size_t count, const OtherReader *other, Error *error)
{
    char *measure = NULL;
    Profile *profile = NULL;
    Pieces pieces = {0};
    bool good = true;
    for (size_t i = 0; good && i < count; i++) {
        Profile *more = read_alike(paths[i], other, &measure, error);
        good = more != NULL;
        if (more && more->run.recording && more->run.start_time > 0 && timeline_exists(&more->timeline))
            VECTOR_PUSH(&pieces, more);
        else if (more)
            add_to(&profile, more);
    }
    add_pieces(&profile, &pieces);
    free(measure);
    if (good && check_sum(profile, error))
        return profile;
    profile_destroy(profile);
    return NULL;
}
