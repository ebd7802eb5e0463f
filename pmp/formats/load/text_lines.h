/* The lines of a text file, as people save them: in UTF-8 or UTF-16, with any line ends and indentation. */
#pragma once

#include "formats/load/input.h"

#define BLANKS " \t\f\v"
#define DIGITS "0123456789"
#define HEX_DIGITS "0123456789abcdefABCDEF"

typedef enum { ENCODING_UTF8, ENCODING_UTF16_LITTLE, ENCODING_UTF16_BIG } Encoding;

typedef struct {
    Input *input;
    Encoding encoding;
    VECTOR(char) text; /* UTF-8, with a NUL */
    size_t number;
    size_t indentation; /* of the last line given */
    size_t blanks;      /* empty lines just before it */
    bool after_return, failed;
} TextLines;

#define LINE_FAIL(lines, ...) input_fail((lines)->input, "line", (lines)->number, __VA_ARGS__)

/* The next line that is not empty, without the blanks around it, for the caller to edit. NULL at the end, and
 * once `failed` is set. */
char *text_lines_next(TextLines *lines);

/* Cuts the blanks off the end, and returns the length that is left. */
size_t text_trim_end(char *text, size_t length);
