/* What the main thread does while there is no view. */
#pragma once

#include "cli/session.h"

/* Shows progress and writes interim reports, until the recording ends or should. */
void wait_for_recording(Session *session);

/* Passes on signals and kept output until the launched command exits. Returns its status. */
int wait_for_command(Session *session);
