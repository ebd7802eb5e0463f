/* From stacks of frames to the paths of items that the selection shows. For this folder only. */
#pragma once

#include "query/items.h"

/* Makes room in the side's caches for all that its profile now has. */
void shape_prepare(Side *side);
void shape_forget(QueryCache *cache);

/* A set of Verdict. */
unsigned shape_verdict(const Query *query, ItemId id);

/* The sample's frames, leaf first: under `blame`, from its holder's leaf. They last until the next call. */
const FrameId *shape_frames(const Query *query, Side *side, const SampleKey *key, size_t *depth);

WaitClass shape_wait_class(Side *side, SampleId id);

/* Appends the sample's items to `shaped`, leaf first. False if the patterns leave it out. */
bool shape_stack(Query *query, Side *side, const SampleKey *key, ItemIds *shaped);

/* Whether a stack with a frame of this code shows it. */
static inline bool code_is_shown(uint32_t code)
{
    return !(code & (CODE_HIDDEN | VERDICT_OTHER_MODULE));
}

/* Finds the `shape` of samples whose `group` is set. Taking up to SHAPE_BATCH at once lets their cache misses
 * overlap. */
void shape_samples(Query *query, Side *side, const SampleId *ids, size_t count);

/* Whether the sample passes the selection's tests of state, GIL and object; and those and the test of thread.
 */
bool shape_admits_state(const Query *query, const Side *side, const SampleKey *key);
bool shape_admits(const Query *query, const Side *side, const SampleKey *key);
bool shape_hides_idle(const Query *query, Side *side, SampleId id);

/* NULL if the sample was not selected. */
static inline const Path *shape_path_of(const Query *query, const Side *side, SampleId id)
{
    const SampleState *sample = &side->samples.items[id];
    return sample->count ? &query->paths.items[query->cache->shapes.items[sample->shape].path] : NULL;
}
