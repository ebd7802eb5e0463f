/* What Debian's static libraries take from glibc and musl lacks, so that they can be linked with musl. */
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GLIBCS(name) __asm__("__" #name "_chk")
#define FORMAT(at, first) __attribute__((format(printf, at, first)))

void *copy(void *to, const void *from, size_t size) GLIBCS(memcpy);
char *copy_text(char *to, const char *from, size_t size) GLIBCS(strncpy);
FORMAT(3, 0) int print_list(FILE *file, int level, const char *format, va_list list) GLIBCS(vfprintf);
FORMAT(3, 4) int print(FILE *file, int level, const char *format, ...) GLIBCS(fprintf);
FORMAT(5, 0)
int format_list(char *to, size_t most, int level, size_t room, const char *format, va_list list)
    GLIBCS(vsnprintf);
FORMAT(5, 6)
int format_some(char *to, size_t most, int level, size_t room, const char *format, ...) GLIBCS(snprintf);
FORMAT(4, 5) int format_all(char *to, int level, size_t room, const char *format, ...) GLIBCS(sprintf);
void error(int status, int number, const char *format, ...);

void *copy(void *to, const void *from, size_t size)
{
    return memcpy(to, from, size);
}

char *copy_text(char *to, const char *from, size_t size)
{
    return strncpy(to, from, size);
}

int print_list(FILE *file, int level, const char *format, va_list list)
{
    (void)level;
    return vfprintf(file, format, list);
}

int print(FILE *file, int level, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    int length = print_list(file, level, format, list);
    va_end(list);
    return length;
}

/* `room` is SIZE_MAX where it is unknown, which musl would refuse. */
int format_list(char *to, size_t most, int level, size_t room, const char *format, va_list list)
{
    (void)level, (void)room;
    return vsnprintf(to, most < INT32_MAX ? most : INT32_MAX, format, list);
}

int format_some(char *to, size_t most, int level, size_t room, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    int length = format_list(to, most, level, room, format, list);
    va_end(list);
    return length;
}

int format_all(char *to, int level, size_t room, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    int length = format_list(to, room, level, room, format, list);
    va_end(list);
    return length;
}

/* libdw calls it only when memory runs out. */
void error(int status, int number, const char *format, ...)
{
    fprintf(stderr, "%s: %s\n", format, strerror(number));
    exit(status);
}
