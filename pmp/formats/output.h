/* Where a report goes. A regular file is replaced atomically by each write, so a failed or killed write
 * leaves the earlier one whole; standard output, a FIFO or a device is written in place. */
#pragma once

#include "formats/format.h"

typedef struct Output Output;

/* Checks now that `path` can be written, and changes no file. NULL or "-" is standard output. */
Output *output_open(const char *path, const Format *format, Error *error);
void output_close(Output *output);

bool output_is_replaceable(const Output *output);

/* Whether it is a stream that ends up where `fd` does: on a terminal, or in one file or pipe. */
bool output_shares(const Output *output, int fd);

/* Writing is in two steps, so that no lock on the profile is held while a pipe or a disk blocks. A
 * `progress` makes it an interim report. Rendering again drops what was not delivered. */
bool output_render(Output *output, const Report *report, ReportProgress *progress, Error *error);

typedef enum { DELIVERED, DELIVERY_PIPE_CLOSED, DELIVERY_FAILED } Delivery;

Delivery output_deliver(Output *output, Error *error);
