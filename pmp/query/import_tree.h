/* What each Python module's import costs. A module is imported while its top level runs under importlib. */
#pragma once

#include "query/query.h"

typedef struct {
    char *name;      /* "numpy.linalg" */
    uint32_t parent; /* the row of the module that imported it; NO_ID if none did */
    uint32_t depth;
    uint64_t total;
    uint64_t own;     /* outside the imports that it makes */
    uint64_t loading; /* finding, reading and compiling those, before their top levels run */
} ImportRow;

typedef struct {
    VECTOR(ImportRow) rows; /* each after its parent and before that one's next child, the costliest first */
    uint64_t total;         /* samples in any import */
    uint64_t loading;       /* of those, the ones in no module yet */
} ImportTree;

/* Of the selected samples, whichever frames are shown. */
ImportTree import_tree_build(const Query *query);
void import_tree_deinit(ImportTree *tree);
