/* What the writers and readers of files must agree on: the words that stand for pmp's enums in saved files
 * and in JSON, and the version of the saved form. */
#pragma once

/* Raised only by a change that older readers would misread. A file has the lowest that can hold it. */
enum { PPROF_VERSION_OF_THREADS = 1, PPROF_VERSION_WITH_TASKS = 2, PPROF_FORMAT_VERSION = 2 };

/* Each is indexed by its enum, and ends with NULL. */
extern const char *const state_words[];
extern const char *const cpu_use_words[];
extern const char *const object_kind_words[];
extern const char *const deadlock_role_words[];
extern const char *const gil_role_words[];
extern const char *const gil_kind_words[];
extern const char *const language_words[];
extern const char *const note_kind_words[];

/* The index of `word`, or `otherwise`. */
unsigned word_index(const char *const *words, const char *word, unsigned otherwise);
