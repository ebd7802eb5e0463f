#include "base/width.h"

#include <locale.h>
#include <pthread.h>
#include <wchar.h>

#include "base/text.h"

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
