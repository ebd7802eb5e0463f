/* Finds out what pmp may sample by trying a process that it makes for the purpose. */
#pragma once

#include "base/error.h"

typedef enum {
    STAND_IN_DESCENDANT, /* as a command is */
    STAND_IN_STRANGER,   /* the same user's, and no relative */
} StandIn;

/* `subject` and `arguments` are as for access_check_as. */
bool stand_in_check(StandIn kind, const char *subject, const char *arguments, Error *error);
