/* The conditions of --trigger that show in a recording's samples, and when they held. */
#pragma once

#include "query/query.h"

typedef enum { ON_STALL, ON_DEADLOCK, ON_BLOCKED, ON_FRAME, ON_CPU, ON_EXIT, ON_SIGNAL } TriggerKind;

typedef struct {
    TriggerKind kind;
    const char *text;    /* as it was given */
    const char *pattern; /* of a frame */
    int64_t length;      /* of a stall */
    double least;        /* threads that are blocked, or CPUs that are busy */
} Trigger;

/* Ticks on which a trigger's condition held. */
typedef struct {
    size_t trigger; /* its index */
    TickSpan ticks;
    Key subject; /* the stalled thread, or the thing waited for */
    char what[256];
} Hit;

typedef VECTOR(Hit) Hits;

/* A stall can be found this long after its end. */
#define LATEST_HIT (35 * SECOND)

typedef struct TriggerWatch TriggerWatch;

/* Of the selection, only the threads and the reading count. What it points to outlives the watch. */
TriggerWatch *trigger_watch_create(const Profile *profile, const Trigger *triggers, size_t count,
                                   const Selection *selection);
void trigger_watch_destroy(TriggerWatch *watch);

/* Replaces `hits` with those since the last call, earliest first. Recent ones come again, perhaps longer. */
void trigger_watch_poll(TriggerWatch *watch, Hits *hits);
