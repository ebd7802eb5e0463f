/* The set of processes being sampled, and how descendants join it. */
#pragma once

#include "sample/watched.h"
#include "wait/open_files.h"

typedef struct {
    WatchedProcess *child, *parent; /* an orphan has none */
} Birth;

typedef struct {
    SamplerContext *context;
    VECTOR(WatchedProcess *) members;
    Map pids;
    /* A launched command's waiter, which adopts orphans and is not sampled itself. */
    TaskDirectory adopter_tasks;
    ThreadProbe adopter;
    PidList found;
    bool must_scan;       /* the kernel keeps no lists of children */
    long newest_id;       /* at the last scan */
    Map strangers;        /* what that found outside the family */
    VECTOR(Birth) births; /* found, and not yet introduced */
    int64_t hindered_at;  /* when a read of some member's memory last had to wait */
    TaskPace task_pace;

    /* blame.c, with holders.c */
    ThreadList waiters;
    OpenFiles open_files;
    size_t proofs;
    uint64_t blamed_at_stack;
    int64_t blamed_at;
} Family;

void family_init(Family *family, SamplerContext *context);
void family_deinit(Family *family);

/* False if the process is gone. */
bool family_add(Family *family, pid_t pid);
void family_set_adopter(Family *family, pid_t pid);

/* Adds the children of every thread that has run since the last call, and theirs. pmp is never among them.
 * They must be introduced before anything but their threads is used. */
void family_find_children(Family *family);
void family_introduce_children(Family *family);

/* Brings the lists of threads up to date, and drops the processes that are gone. */
void family_list_threads(Family *family);
