/* Where the boxes of a flame graph go. Their number is bounded, however large the profile. */
#pragma once

#include "query/tree.h"

enum { FLAME_MOST_BOXES = 10000, FLAME_MOST_LEVELS = 1000 };

typedef struct {
    const TreeNode *node;
    double left, width; /* as parts of the whole width */
} FlameBox;

typedef struct {
    Tree *tree;
    const Query *query;
    VECTOR(FlameBox) boxes; /* each followed by its descendants; siblings in alphabetical order */
    uint32_t levels;
    double least_width; /* of what is drawn */
    bool left_out_narrow, left_out_deep;
} FlameLayout;

/* Against a baseline, a box is as wide as the mean of its two shares, so that what vanished shows too. */
void flame_layout_init(FlameLayout *layout, const Query *query);
void flame_layout_deinit(FlameLayout *layout);
