/* The bytes of a saved profile, unzipped as they are read, and the limits that every reader keeps to. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <zlib.h>

#include "base/error.h"
#include "base/vector.h"

#define MEBIBYTE ((size_t)1 << 20)

#define INPUT_MAX_BYTES (2048 * MEBIBYTE)     /* once unzipped */
#define INPUT_MAX_RECORD (16 * MEBIBYTE)      /* a folded line, or a field of a pprof file */
#define INPUT_MAX_RECORDS 40000000            /* how many of those */
#define INPUT_MAX_DEPTH 100000                /* frames in a stack */
#define INPUT_MAX_FRAMES 250000000            /* in all stacks together */
#define INPUT_MAX_ENTRIES 10000000            /* in one table */
#define INPUT_MAX_SAMPLES (UINT64_C(1) << 53) /* exact in a double, and so in JSON */

typedef struct {
    FILE *file;
    const char *name;
    Error *error;
    const char *bytes; /* read and not yet consumed */
    size_t size;
    bool ended;

    VECTOR(char) buffer;
    size_t file_size, total; /* bytes so far, before and after unzipping */
    bool started, gzipped, between_members;
    z_stream stream;
    unsigned char chunk[1 << 16];
} Input;

/* `file` stays the caller's. */
Input *input_create(FILE *file, const char *name, Error *error);
void input_destroy(Input *input);

/* Reads until `size` reaches `wanted` or the input ends. It moves `bytes`. */
bool input_fill(Input *input, size_t wanted);
void input_consume(Input *input, size_t size);

/* Sets the error to the file's name, the place (such as "line", 7; or NULL) and the cause. Returns false. */
bool input_fail(const Input *input, const char *unit, size_t place, const char *cause, ...)
    __attribute__((format(printf, 4, 5)));
