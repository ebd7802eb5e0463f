/* A library whose function leaves no frame: it jumps into the C library. */
#include <semaphore.h>

void pass_on(sem_t *semaphore);

void pass_on(sem_t *semaphore)
{
    sem_wait(semaphore);
}
