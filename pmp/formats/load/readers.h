/* One reader for each kind of saved profile. Each fills an empty profile, or sets the input's error. */
#pragma once

#include "formats/load/input.h"
#include "profile/profile.h"

typedef enum { ENCODING_UTF8, ENCODING_UTF16_LITTLE, ENCODING_UTF16_BIG } Encoding;

bool read_folded(Input *input, Encoding encoding, Profile *profile);

/* Sets `measure` if the counts are not of time, but of something like "inuse_space". */
bool read_pprof(Input *input, Profile *profile, StringId *measure);

/* Whether these first bytes of a file could begin a pprof file. */
bool pprof_recognise(const char *bytes, size_t size);

/* What other tools' files do not say about a frame (guess.c). `file` may be empty. */
Language guess_language(const char *name, const char *file);
uint16_t readings_of_language(Language language);
