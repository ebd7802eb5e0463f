/* Joins the hits of triggers into incidents, and saves each as one piece, within limits. Call without the
 * recorder's lock. */
#pragma once

#include "cli/pieces.h"

typedef struct Incidents Incidents;

Incidents *incidents_create(const Options *options, PieceWriter *writer);

/* `is_last` looks even if no tick is new. */
void incidents_poll(Incidents *incidents, bool is_last);

/* Saves at once, for a trigger that does not show in samples. */
void incidents_raise(Incidents *incidents, TriggerKind kind, const char *what);

/* Saves what is left, and destroys it. False if an incident could not be written. */
bool incidents_finish(Incidents *incidents);
