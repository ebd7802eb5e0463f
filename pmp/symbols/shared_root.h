/* One descriptor for each distinct root directory, however many modules and processes refer to it. */
#pragma once

/* A descriptor for the same directory as `root`, which stays the caller's. -1 if `root` is -1 or pmp's own
 * root, or if no descriptor is left. */
int shared_root_acquire(int root);
void shared_root_release(int shared);
