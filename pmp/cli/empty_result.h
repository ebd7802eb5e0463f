/* Why a report is empty. With no samples at all, that is a failure; with none selected, it is an answer. */
#pragma once

#include "cli/session.h"

/* For the end of a run. False, with the cause, if nothing was sampled or counted; a command that exited
 * too soon to be sampled only gets a message. */
bool empty_result_check(const Session *session, Error *error);
