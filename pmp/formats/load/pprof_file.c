#include "formats/load/pprof_file.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/cursor.h"
#include "formats/common/words.h"
#include "formats/load/readers.h"

/* Unpacking can take 50 times a message's size. */
#define MAX_MESSAGE (4 * MEBIBYTE)
#define MAX_FIELD_HEAD 20 /* two varints */

enum { FIELD_STRING = 6, FIELD_VERSION = 1000 };

typedef struct {
    uint64_t number, wire_type;
    uint64_t value;    /* of a varint */
    size_t head, size; /* bytes before the content, and of it */
} Field;

typedef VECTOR(uint8_t) Bytes;

/* False if the bytes do not begin a field. Its content may lie beyond them. */
static bool parse_field(const char *bytes, size_t size, Field *field)
{
    Cursor cursor = cursor_over(bytes, size < MAX_FIELD_HEAD ? size : MAX_FIELD_HEAD);
    uint64_t tag = cursor_varint(&cursor);
    *field = (Field){.number = tag >> 3, .wire_type = tag & 7};
    if (field->wire_type == PROTOBUF_C_WIRE_TYPE_VARINT)
        field->value = cursor_varint(&cursor);
    else if (field->wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        field->size = cursor_varint(&cursor);
    else if (field->wire_type == PROTOBUF_C_WIRE_TYPE_64BIT)
        field->size = sizeof(uint64_t);
    else if (field->wire_type == PROTOBUF_C_WIRE_TYPE_32BIT)
        field->size = sizeof(uint32_t);
    else
        return false;
    field->head = (size_t)((const char *)cursor.next - bytes);
    return field->number && tag <= UINT32_MAX && !cursor.overrun;
}

static const ProtobufCFieldDescriptor *describe(const Field *field)
{
    return protobuf_c_message_descriptor_get_field(&pprof__profile__descriptor, (unsigned)field->number);
}

static bool has_wrong_type(const Field *field, const ProtobufCFieldDescriptor *known)
{
    if (known->type == PROTOBUF_C_TYPE_MESSAGE || known->type == PROTOBUF_C_TYPE_BYTES)
        return field->wire_type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    return known->label != PROTOBUF_C_LABEL_REPEATED && field->wire_type != PROTOBUF_C_WIRE_TYPE_VARINT;
}

bool pprof_recognise(const char *bytes, size_t size)
{
    Field field;
    if (!parse_field(bytes, size, &field) || !describe(&field) || has_wrong_type(&field, describe(&field)))
        return false;
    /* Some text passes that test, but lacks the control characters that small numbers become. */
    for (size_t at = 0; at < size && at < 32; at++)
        if ((uint8_t)bytes[at] < '\t' || bytes[at] == 0x10)
            return true;
    return false;
}

void pprof_file_fail(PprofFile *file, const char *cause, ...)
{
    if (file->failed)
        return;
    char text[256];
    va_list arguments;
    va_start(arguments, cause);
    vsnprintf(text, sizeof text, cause, arguments);
    va_end(arguments);
    file->failed = true;
    input_fail(file->input, file->input->gzipped ? "unzipped byte" : "byte", file->place, "%s", text);
}

/* Makes sure of `size` bytes from the place on, if the file has them. */
static size_t fetch(PprofFile *file, size_t size)
{
    if (!input_fill(file->input, file->place + size))
        file->failed = true;
    return file->failed ? 0 : file->input->size - file->place;
}

static void check_version(PprofFile *file, uint64_t version)
{
    if (version <= PPROF_FORMAT_VERSION)
        return;
    file->failed = true;
    input_fail(file->input, NULL, 0,
               "it is in format version %" PRIu64 ", and this pmp reads up to version %d", version,
               PPROF_FORMAT_VERSION);
    error_advise(file->input->error, "Open it with a newer pmp, or with go tool pprof.");
}

static void keep_field(PprofFile *file, const Field *field, Bytes *header)
{
    const ProtobufCFieldDescriptor *known = describe(field);
    if (!known)
        return;
    bool is_table = known->type == PROTOBUF_C_TYPE_MESSAGE && known->label == PROTOBUF_C_LABEL_REPEATED &&
                    known->descriptor != &pprof__value_type__descriptor;
    size_t size = field->head + field->size;
    if (has_wrong_type(field, known)) {
        pprof_file_fail(file, "the field %s has the wrong type", known->name);
    } else if (field->number == FIELD_STRING) {
        VECTOR_PUSH(&file->strings,
                    (PprofString){(uint32_t)(file->place + field->head), (uint32_t)field->size, NO_ID});
    } else if (size + (is_table ? 0 : header->count) > MAX_MESSAGE) {
        pprof_file_fail(file, "the field %s is larger than the limit of 4 MiB", known->name);
    } else if (!is_table) {
        VECTOR_RESERVE(header, header->count + size);
        memcpy(header->items + header->count, file->input->bytes + file->place, size);
        header->count += size;
    }
    if (field->number == FIELD_VERSION)
        check_version(file, field->value);
}

/* Checks the framing while reading, so that garbage is refused before the rest is unzipped. */
static void scan(PprofFile *file, Bytes *header)
{
    for (size_t fields = 0, left = 0; (left = fetch(file, MAX_FIELD_HEAD)); fields++) {
        Field field;
        if (!parse_field(file->input->bytes + file->place, left, &field))
            pprof_file_fail(file,
                            left < MAX_FIELD_HEAD ? "the file is cut short" : "no valid field starts here");
        else if (field.size > INPUT_MAX_RECORD)
            pprof_file_fail(file, "a field of %zu bytes is larger than the limit of 16 MiB", field.size);
        else if (fields >= INPUT_MAX_RECORDS || file->strings.count > INPUT_MAX_ENTRIES)
            pprof_file_fail(file, "a table has more than the limit of %d entries", INPUT_MAX_ENTRIES);
        else if (fetch(file, field.head + field.size) < field.head + field.size)
            pprof_file_fail(file, "the file is cut short, in a field of %zu bytes", field.size);
        else
            keep_field(file, &field, header);
        if (file->failed)
            return;
        file->place += field.head + field.size;
    }
}

bool pprof_file_open(PprofFile *file, Input *input, Profile *profile)
{
    *file = (PprofFile){.input = input, .profile = profile};
    Bytes header = {0};
    VECTOR_RESERVE(&header, 1);
    scan(file, &header);
    if (!file->strings.count)
        pprof_file_fail(file, "the file ends without a string table");
    file->place = 0;
    if (!file->failed && !(file->header = pprof__profile__unpack(NULL, header.count, header.items)))
        pprof_file_fail(file, "the sample types or the run's facts are malformed");
    VECTOR_FREE(&header);
    return !file->failed;
}

void pprof_file_close(PprofFile *file)
{
    if (file->header)
        pprof__profile__free_unpacked(file->header, NULL);
    VECTOR_FREE(&file->strings);
}

void pprof_file_visit(PprofFile *file, const char *name, void (*visit)(void *context, const void *message),
                      void *context)
{
    const ProtobufCFieldDescriptor *table =
        protobuf_c_message_descriptor_get_field_by_name(&pprof__profile__descriptor, name);
    const Input *input = file->input;
    Field field;
    size_t entries = 0;
    for (size_t at = 0; at < input->size && !file->failed; at += field.head + field.size) {
        parse_field(input->bytes + at, input->size - at, &field);
        if (field.number != table->id)
            continue;
        file->place = at;
        ProtobufCMessage *message = protobuf_c_message_unpack(
            table->descriptor, NULL, field.size, (const uint8_t *)input->bytes + at + field.head);
        if (!message)
            pprof_file_fail(file, "a %s is malformed", name);
        else if (++entries > INPUT_MAX_ENTRIES)
            pprof_file_fail(file, "a table has more than the limit of %d entries", INPUT_MAX_ENTRIES);
        else
            visit(context, message);
        protobuf_c_message_free_unpacked(message, NULL);
    }
    file->place = 0;
}

bool pprof_file_has(PprofFile *file, const char *what, uint64_t index, size_t count)
{
    if (index >= count)
        pprof_file_fail(file, "it refers to %s %" PRIu64 ", and the file has only %zu", what, index, count);
    return index < count;
}

StringId pprof_file_string(PprofFile *file, int64_t index)
{
    if (!pprof_file_has(file, "string", (uint64_t)index, file->strings.count))
        return 0;
    PprofString *string = &file->strings.items[index];
    if (string->id != NO_ID)
        return string->id;
    VECTOR(char) text = {0};
    for (const char *byte = file->input->bytes + string->offset, *end = byte + string->size; byte < end;
         byte++) {
        VECTOR_RESERVE(&text, text.count + 4);
        memcpy(text.items + text.count, *byte ? byte : "\\x00", *byte ? 1 : 4);
        text.count += *byte ? 1 : 4;
    }
    VECTOR_PUSH(&text, '\0');
    string->id = profile_add_string(file->profile, text.items);
    VECTOR_FREE(&text);
    return string->id;
}

const char *pprof_file_text(PprofFile *file, int64_t index)
{
    return profile_string(file->profile, pprof_file_string(file, index));
}
