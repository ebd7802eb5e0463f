/* Suggests --children for a process that leaves its work to children that are not sampled, as the master of
 * a server or a make does. */
#pragma once

#include "sample/family.h"

/* All zeros at first. */
typedef struct {
    bool was_given;
    int64_t due;
} ChildrenHint;

/* Call it now and then, and with `is_last` after the last tick. */
void children_hint_consider(ChildrenHint *hint, const Family *family, bool is_last);
