/* embedder SOURCE: a program that runs Python code in the middle of its own work. */
#include <Python.h>

static __attribute__((noipa)) int run_plugin(const char *source)
{
    Py_Initialize();
    int failed = PyRun_SimpleString(source);
    Py_Finalize();
    return failed;
}

int main(int argc, char **argv)
{
    return argc != 2 || run_plugin(argv[1]);
}
