/* A selection applied to a profile: its samples as weighted paths of displayed items. Every report, export
 * and view starts here, then ranks (rank.h), builds a tree (tree.h) or looks at threads (threads.h).
 *
 * A query can be kept and updated; it then shapes only the stacks that are new. Ids, pointers and all that
 * is derived from a query last until its next update. Keys are hashes of what is displayed, so they name the
 * same thing across updates, selections, queries and files. No order depends on the profile's ids. */
#pragma once

#include "query/wording.h"

/* Empty until its first update. `baseline` may be NULL. With one, modules and files are told apart by base
 * name and processes by name, since paths and pids change from run to run. */
Query *query_create(const Profile *profile, const Profile *baseline);
void query_destroy(Query *query);

/* Reads the profile, and keeps no pointer into `selection`. A malformed pattern matches nothing. */
void query_update(Query *query, const Selection *selection);
bool query_has_range(const Query *query);

/* What the sample is shown as; NULL if it is not selected. */
const Path *query_path_of(const Query *query, SampleId id);

/* Whether the item matches the selection's `focus`; false if there is none. */
bool query_item_is_focused(const Query *query, ItemId id);

/* Why there are no paths, as a sentence without its full stop. */
const char *query_why_empty(const Query *query);
