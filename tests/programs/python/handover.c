/* Embeds Python as some servers do: the main thread makes a state for each worker, which then runs it.
 * The workers "first" and "second" sleep, and "third" spins, each in a Python function of its name. */
#include <Python.h>
#include <pthread.h>
#include <unistd.h>

typedef struct {
    const char *name, *call;
    PyThreadState *state;
} Worker;

static void *work(void *argument)
{
    Worker *worker = argument;
    pthread_setname_np(pthread_self(), worker->name);
    PyEval_RestoreThread(worker->state);
    PyRun_SimpleString(worker->call);
    return NULL;
}

int main(void)
{
    static Worker workers[] = {{"first", "first()"}, {"second", "second()"}, {"third", "third()"}};
    Py_Initialize();
    PyRun_SimpleString("import time\n"
                       "def first(): time.sleep(999)\n"
                       "def second(): time.sleep(999)\n"
                       "def third():\n"
                       "    time.sleep(0.2)\n"
                       "    print('ready', flush=True)\n"
                       "    while True: pass\n"
                       "def maker(): time.sleep(999)\n");
    for (int i = 0; i < 3; i++) {
        workers[i].state = PyThreadState_New(PyThreadState_Get()->interp);
        pthread_create(&(pthread_t){0}, NULL, work, &workers[i]);
    }
    return PyRun_SimpleString("maker()");
}
