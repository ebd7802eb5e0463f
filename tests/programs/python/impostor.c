/* Exports what CPython does, for the version given as -DVERSION, over a runtime that is all garbage. */
#include <stdio.h>
#include <string.h>

const unsigned long Py_Version = VERSION;
unsigned char _PyRuntime[4096] = {1};

const char *Py_GetVersion(void)
{
    return "";
}

__attribute__((noipa)) void _PyEval_EvalFrameDefault(void)
{
    for (volatile int turns = 0;; turns = 0) {
    }
}

int main(void)
{
    memset(_PyRuntime, 0x5a, sizeof _PyRuntime);
    puts("ready");
    fflush(stdout);
    _PyEval_EvalFrameDefault();
    return 0;
}
