/* Embeds CPython, and sleeps in a function of its own that a script calls. */
#include <Python.h>

static PyObject *rest(PyObject *self, PyObject *unused)
{
    (void)self;
    (void)unused;
    sleep(120);
    Py_RETURN_NONE;
}

static __attribute__((noinline)) void run_script(void)
{
    static PyMethodDef method = {"rest", rest, METH_NOARGS, NULL};
    PyObject_SetAttrString(PyImport_AddModule("__main__"), "rest", PyCFunction_New(&method, NULL));
    PyRun_SimpleString("print(flush=True); rest()");
    Py_Finalize();
    puts("done");
}

int main(void)
{
    Py_Initialize();
    run_script();
    return 0;
}
