/* Shell patterns on names. A name also matches itself, whatever special characters it has. */
#pragma once

#include <stdbool.h>

bool glob_matches(const char *glob, const char *name);

/* By path, base name or a short form: "myext.cpython-311-x86_64-linux-gnu.so" is also "myext" and "myext.so",
 * and "libc.so.6" is "libc.so". */
bool glob_matches_module(const char *glob, const char *path);
