/* Samples every thread of a family of processes on every tick. */
#pragma once

#include "sample/children_hint.h"
#include "sample/process_scan.h"
#include "sample/source.h"
#include "sample/tick.h"

typedef struct {
    Source source;
    Family family; /* for the caller to add the targets to */
    ProcessScan scan;
    Tick tick;
    ChildrenHint children_hint;
} FamilySource;

/* Forks a command that is to be launched, which then waits. NULL if threads cannot be captured as asked. */
FamilySource *family_source_create(SamplerContext *context, Error *error);
