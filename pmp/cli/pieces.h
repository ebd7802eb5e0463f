/* The files of --trigger and --rotate. A piece is one part of the recording, in a file for each -o. */
#pragma once

#include "cli/destinations.h"

/* All zeros is a piece that has no files yet. */
typedef struct {
    VECTOR(Destination) files;
    uint64_t size; /* of them all, as last written */
    bool exists;
} Piece;

typedef struct {
    const Destinations *destinations;
    Recorder *recorder;
    uint64_t last_number;
    bool is_failing; /* the last write did, which was said */
} PieceWriter;

/* Takes the excerpt, and writes it as that piece, over what the piece had. No other file is ever replaced.
 * Returns whether any file was written; errors are printed here. Call without the recorder's lock. */
bool pieces_write(PieceWriter *writer, Piece *piece, Profile *excerpt);

/* Their names, for the caller to free. */
char *piece_names(const Piece *piece);
void piece_deinit(Piece *piece);
