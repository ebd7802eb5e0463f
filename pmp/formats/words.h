/* The words that stand for pmp's enums in saved files and in JSON. They are part of those formats. */
#pragma once

/* Each is indexed by its enum, and ends with NULL. */
extern const char *const state_words[];
extern const char *const gil_role_words[];
extern const char *const gil_kind_words[];
extern const char *const language_words[];
extern const char *const note_kind_words[];

/* The index of `word`, or `otherwise`. */
unsigned word_index(const char *const *words, const char *word, unsigned otherwise);
