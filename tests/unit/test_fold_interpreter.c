/* Which of the interpreter's frames the mixed reading shows. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "naming/named_frame.h"
#include "runtime/python/python.h"

/* A word's first character says what the frame is: @ Python, - the interpreter's, ? the interpreter's without
 * a symbol, . the C library's, + other code, ! the mark of a wait for the GIL. */
static NamedFrame frame_for(const char *word, TraceFrame *origin)
{
    bool is_python = *word == '@' || *word == '!';
    *origin = (TraceFrame){.kind = is_python ? TRACE_RUNTIME : TRACE_NATIVE};
    origin->function = *word == '!' ? &python_gil_wait : NULL;
    return (NamedFrame){.origin = origin,
                        .name = word + 1,
                        .language = is_python ? LANGUAGE_PYTHON : LANGUAGE_NATIVE,
                        .readings = READING_ALL,
                        .has_symbol = *word != '?',
                        .in_c_library = *word == '.',
                        .in_interpreter = *word == '-' || *word == '?'};
}

static void assert_reading(const char *words, Reading reading, const char *expected)
{
    TraceFrame origins[32];
    NamedStack stack = {0};
    char *copy = xstrdup(words), *rest = copy, shown[512] = "";
    for (const char *word; (word = strsep(&rest, " "));)
        VECTOR_PUSH(&stack, frame_for(word, &origins[stack.count]));
    Map kinds = {0};
    fold_interpreter(&stack, &kinds);
    map_deinit(&kinds);
    size_t used = 0;
    VECTOR_FOR_EACH (frame, &stack)
        if (frame->readings & reading)
            used += (size_t)snprintf(shown + used, sizeof shown - used, ":%s", frame->name);
    assert_string_equal(shown + 1, expected);
    VECTOR_FREE(&stack);
    free(copy);
}

static void assert_mixed(const char *words, const char *expected)
{
    assert_reading(words, READING_MIXED, expected);
}

static void work_stays_and_plumbing_goes(void **state)
{
    (void)state;
    assert_mixed(
        ".select -time_sleep -cfunction_vectorcall_O -PyObject_Vectorcall @f -_PyEval_EvalFrameDefault "
        "-PyEval_EvalCode -run_mod -Py_BytesMain +main",
        "select:time_sleep:f");
    assert_mixed("@key -eval -_PyEval_Vector -list_sort_impl -builtin_sorted -_PyObject_MakeTpCall @f -eval",
                 "key:list_sort_impl:builtin_sorted:f");
    assert_mixed("-PyObject_GetAttr @get -eval -property_descr_get -PyObject_GetAttr @f -eval",
                 "PyObject_GetAttr:get:f");
}

static void stripped_frames_stay_only_at_the_leaf(void **state)
{
    (void)state;
    assert_mixed("-_Py_dg_dtoa ?a ?b -PyObject_Vectorcall @g ?c ?d +relay ?e @f ?f ?g",
                 "_Py_dg_dtoa:a:g:relay:f");
    assert_mixed(".select ?a -PyObject_Vectorcall @f ?b", "select:a:f");
}

static void a_tail_calling_loop_is_the_loop(void **state)
{
    (void)state;
    assert_mixed("-_TAIL_CALL_BINARY_OP @g -_PyEval_EvalFrameDefault +relay -_TAIL_CALL_CALL @f "
                 "-_PyEval_EvalFrameDefault",
                 "g:relay:f");
}

static void a_host_keeps_its_frames(void **state)
{
    (void)state;
    assert_mixed("@f -eval -PyRun_SimpleString +run_plugin +main", "f:run_plugin:main");
}

static void without_python_frames_nothing_is_hidden(void **state)
{
    (void)state;
    assert_mixed("-_PyEval_EvalFrameDefault ?a -Py_BytesMain", "_PyEval_EvalFrameDefault:a:Py_BytesMain");
}

static void the_wait_for_the_gil_is_named_once(void **state)
{
    (void)state;
    assert_mixed(".wait ! -take_gil @f -eval", "wait:take_gil:f");
    assert_mixed(".wait ! ?a @f -eval", "wait:take_gil:f");
    assert_mixed(".wait ! -PyEval_RestoreThread @f -eval", "wait:take_gil:PyEval_RestoreThread:f");
    assert_mixed(".wait ! @f ?eval", "wait:take_gil:f");
    assert_reading(".wait ! ?a @f -eval", READING_NATIVE, "wait:take_gil:f:eval");
    assert_reading(".wait ! @f -eval", READING_RAW, "wait:f:eval");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(work_stays_and_plumbing_goes),
        cmocka_unit_test(stripped_frames_stay_only_at_the_leaf),
        cmocka_unit_test(a_tail_calling_loop_is_the_loop),
        cmocka_unit_test(a_host_keeps_its_frames),
        cmocka_unit_test(without_python_frames_nothing_is_hidden),
        cmocka_unit_test(the_wait_for_the_gil_is_named_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
