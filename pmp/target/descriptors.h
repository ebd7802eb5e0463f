/* Rations the descriptors that pmp keeps open, so that some are always left for a moment's use. For the tick
 * thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum { DESCRIPTOR_FOR_PROC, DESCRIPTOR_FOR_TRIGGER, DESCRIPTOR_USES } DescriptorUse;

/* Raises the limit on open files, and sets the rations. */
void descriptors_claim(void);

/* False if that ration is used up. */
bool descriptors_take(DescriptorUse use);
void descriptors_give_back(DescriptorUse use);

/* Whether an errno says that there were none left, which says nothing of the target. */
bool descriptors_ran_out(int cause);
