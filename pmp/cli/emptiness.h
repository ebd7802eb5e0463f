/* Why a report is empty. With no samples at all, that is a failure; with none selected, it is an answer. */
#pragma once

#include "cli/session.h"

/* For the end of a run. False, with the cause, if nothing was sampled or counted; but a command that
 * was over too soon only has that said of it. */
bool emptiness_check(const Session *session, Error *error);
