/* An extension for every version, from 2.7 on, whose C functions call back into Python, spin and block. */
#include <Python.h>
#include <poll.h>
#include <pthread.h>

#define KEEP __attribute__((noipa))

static volatile long sink;

static KEEP PyObject *relay(PyObject *function)
{
    PyObject *result = PyObject_CallObject(function, NULL);
    sink++;
    return result;
}

static KEEP void grind_left(long turns)
{
    while (turns--)
        sink++;
}

static KEEP void grind_right(long turns)
{
    while (turns--)
        sink--;
}

static KEEP void doze(void)
{
    while (poll(NULL, 0, -1))
        sink++;
}

static PyObject *bridge_call(PyObject *self, PyObject *function)
{
    PyObject *result = relay(function);
    sink++;
    return result;
}

static PyObject *bridge_left(PyObject *self, PyObject *turns)
{
    grind_left(PyLong_AsLong(turns));
    Py_RETURN_NONE;
}

static PyObject *bridge_right(PyObject *self, PyObject *turns)
{
    grind_right(PyLong_AsLong(turns));
    Py_RETURN_NONE;
}

static PyObject *bridge_spin_without_gil(PyObject *self, PyObject *nothing)
{
    PyThreadState *state = PyEval_SaveThread();
    grind_left(LONG_MAX);
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static PyObject *bridge_block(PyObject *self, PyObject *nothing)
{
    PyThreadState *state = PyEval_SaveThread();
    doze();
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static PyObject *bridge_block_with_gil(PyObject *self, PyObject *nothing)
{
    doze();
    Py_RETURN_NONE;
}

/* Two threads that call one of the next two functions each take the GIL and a mutex in opposite orders. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int mutex_is_held, gil_is_held;

static PyObject *bridge_lock_then_take_gil(PyObject *self, PyObject *nothing)
{
    PyThreadState *state = PyEval_SaveThread();
    pthread_mutex_lock(&mutex);
    mutex_is_held = 1;
    while (!gil_is_held)
        poll(NULL, 0, 1);
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static PyObject *bridge_lock_with_gil(PyObject *self, PyObject *nothing)
{
    PyThreadState *state = PyEval_SaveThread();
    while (!mutex_is_held)
        poll(NULL, 0, 1);
    PyEval_RestoreThread(state);
    gil_is_held = 1;
    pthread_mutex_lock(&mutex);
    Py_RETURN_NONE;
}

/* Its thread state lasts for one call. */
static KEEP void *visit_python(void *function)
{
    while (function) {
        PyGILState_STATE state = PyGILState_Ensure();
        Py_DecRef(relay(function));
        PyGILState_Release(state);
    }
    doze();
    sink++;
    return NULL;
}

/* A thread that Python did not start. It calls `function` again and again, or with None only blocks. */
static PyObject *bridge_start_thread(PyObject *self, PyObject *function)
{
    pthread_t thread;
#if PY_VERSION_HEX < 0x03070000
    PyEval_InitThreads();
#endif
    Py_INCREF(function);
    pthread_create(&thread, NULL, visit_python, function == Py_None ? NULL : function);
    Py_RETURN_NONE;
}

/* Runs source code in a new interpreter, on this thread. */
static PyObject *bridge_run_apart(PyObject *self, PyObject *arguments)
{
    const char *source = NULL;
    if (!PyArg_ParseTuple(arguments, "s", &source))
        return NULL;
    PyThreadState *outer = PyThreadState_Swap(NULL), *inner = Py_NewInterpreter();
    PyRun_SimpleString(source);
    Py_EndInterpreter(inner);
    PyThreadState_Swap(outer);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"call", bridge_call, METH_O, NULL},
    {"left", bridge_left, METH_O, NULL},
    {"right", bridge_right, METH_O, NULL},
    {"spin_without_gil", bridge_spin_without_gil, METH_NOARGS, NULL},
    {"block", bridge_block, METH_NOARGS, NULL},
    {"block_with_gil", bridge_block_with_gil, METH_NOARGS, NULL},
    {"lock_then_take_gil", bridge_lock_then_take_gil, METH_NOARGS, NULL},
    {"lock_with_gil", bridge_lock_with_gil, METH_NOARGS, NULL},
    {"start_thread", bridge_start_thread, METH_O, NULL},
    {"run_apart", bridge_run_apart, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

#if PY_MAJOR_VERSION == 2
PyMODINIT_FUNC initbridge(void)
{
    Py_InitModule("bridge", methods);
}
#else
PyMODINIT_FUNC PyInit_bridge(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "bridge", .m_size = -1,
                                     .m_methods = methods};
    PyObject *module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
    PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    return module;
}
#endif
