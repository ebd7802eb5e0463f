#include "symbols/punycode.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum {
    BASE = 36,
    T_MIN = 1,
    T_MAX = 26,
    SKEW = 38,
    DAMP = 700,
    INITIAL_BIAS = 72,
    LAST_CHARACTER = 0x10ffff
};

static uint64_t adapt(uint64_t delta, size_t count, bool is_first)
{
    delta /= is_first ? DAMP : 2;
    delta += delta / count;
    uint64_t bias = 0;
    for (; delta > (BASE - T_MIN) * T_MAX / 2; bias += BASE)
        delta /= BASE - T_MIN;
    return bias + (BASE - T_MIN + 1) * delta / (delta + SKEW);
}

static bool read_delta(const char **text, uint64_t bias, uint64_t *delta)
{
    static const char digits[] = "abcdefghijklmnopqrstuvwxyz0123456789";
    *delta = 0;
    for (uint64_t weight = 1, k = BASE; **text && weight <= UINT32_MAX; k += BASE) {
        const char *found = strchr(digits, *(*text)++);
        if (!found)
            break;
        uint64_t digit = (uint64_t)(found - digits);
        uint64_t threshold = k <= bias ? T_MIN : k >= bias + T_MAX ? T_MAX : k - bias;
        *delta += digit * weight;
        if (digit < threshold)
            return true;
        weight *= BASE - threshold;
    }
    return false;
}

static char *to_utf8(const uint32_t *characters, size_t count)
{
    static const uint8_t first_bits[] = {0, 0xc0, 0xe0, 0xf0};
    char *text = xmalloc(4 * count + 1), *end = text;
    for (size_t i = 0; i < count; i++) {
        uint32_t character = characters[i];
        unsigned more = (unsigned)(character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
        *end++ = (char)(first_bits[more] | character >> 6 * more);
        while (more--)
            *end++ = (char)(0x80 | (character >> 6 * more & 0x3f));
    }
    *end = '\0';
    return text;
}

char *punycode_decode(const char *text, char delimiter)
{
    uint32_t *characters = xcalloc(strlen(text), sizeof *characters);
    const char *deltas = strrchr(text, delimiter);
    size_t count = deltas ? (size_t)(deltas - text) : 0;
    for (size_t i = 0; i < count; i++)
        characters[i] = (uint8_t)text[i];
    deltas = deltas ? deltas + 1 : text;

    uint64_t character = 0x80, place = 0, bias = INITIAL_BIAS, delta = 0;
    bool valid = true;
    for (bool is_first = true; valid && *deltas; is_first = false) {
        valid = read_delta(&deltas, bias, &delta);
        bias = adapt(delta, ++count, is_first);
        character += (place + delta) / count;
        place = (place + delta) % count;
        valid &= character <= LAST_CHARACTER;
        memmove(characters + place + 1, characters + place, (count - 1 - place) * sizeof *characters);
        characters[place++] = (uint32_t)character;
    }
    char *decoded = valid ? to_utf8(characters, count) : NULL;
    free(characters);
    return decoded;
}
