/* A file mapped for reading that someone else may truncate. What is cut off reads as zeros instead of raising
 * SIGBUS, and a zero always follows the last byte, so strings end. It holds no descriptor.
 *
 * The first mapping installs a SIGBUS handler, which passes other faults on to the previous one. Threads
 * that read mappings must not block SIGBUS. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct MappedFile MappedFile;

MappedFile *mapped_file_create(int fd); /* NULL on failure; the descriptor stays the caller's */
void mapped_file_destroy(MappedFile *file);

const uint8_t *mapped_file_bytes(const MappedFile *file, size_t *size);

bool mapped_file_is_deleted(const MappedFile *file);
