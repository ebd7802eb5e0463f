#include "base/text.h"

#include <ctype.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#include "base/alloc.h"

size_t text_decode(const char *text, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return bytes[0] != 0;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *character = value;
    return length;
}

static bool is_printable(uint32_t character)
{
    bool control = character < 0x20 || (character >= 0x7f && character < 0xa0);
    bool steers_layout =
        (character >= 0x2028 && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
    bool barred_from_xml = character == 0xfffe || character == 0xffff;
    return !control && !steers_layout && !barred_from_xml;
}

char *text_printable(const char *text)
{
    enum { ESCAPE_LENGTH = 4 };
    char *copy = xmalloc(ESCAPE_LENGTH * strlen(text) + 1), *end = copy;
    while (*text) {
        uint32_t character = 0;
        size_t length = text_decode(text, &character);
        if (length && is_printable(character)) {
            end = mempcpy(end, text, length);
            text += length;
        } else {
            end += snprintf(end, ESCAPE_LENGTH + 1, "\\x%02x", (uint8_t)*text++);
        }
    }
    *end = '\0';
    return xreallocarray(copy, (size_t)(end - copy) + 1, 1);
}

bool text_starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && !strcmp(text + length - suffix_length, suffix);
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

size_t text_distance(const char *a, const char *b)
{
    enum { LONGEST = 127 };
    size_t row[LONGEST + 1], width = strnlen(b, LONGEST);
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; i < LONGEST && a[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t replaced = diagonal + (a[i] != b[j - 1]);
            size_t edited = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = replaced < edited ? replaced : edited;
        }
    }
    return row[width];
}

static locale_t utf8_locale;

static void load_locale(void)
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

static size_t character_width(uint32_t character)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_locale);
    locale_t previous = uselocale(utf8_locale);
    int width = wcwidth((wchar_t)character);
    uselocale(previous);
    return width < 0 ? 1 : (size_t)width;
}

size_t text_width(const char *text)
{
    size_t width = 0;
    for (; *text && !(*text & 0x80); text++)
        width++;
    while (*text) {
        uint32_t character = 0;
        size_t length = text_decode(text, &character);
        width += length > 1 ? character_width(character) : 1;
        text += length ? length : 1;
    }
    return width;
}

void text_without_numbers(const char *text, char *stem, size_t size)
{
    size_t length = 0;
    for (const char *at = text; *at && length + 1 < size; at++)
        if (!isdigit((unsigned char)*at))
            stem[length++] = *at;
        else if (!isdigit((unsigned char)at[1]))
            stem[length++] = '*';
    stem[length] = '\0';
}
