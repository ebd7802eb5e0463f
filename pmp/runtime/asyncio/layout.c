#include "runtime/asyncio/layout.h"

/* Words of Py_AsyncioModuleDebugOffsets. */
enum {
    TASK_SIZE = 0,
    TASK_NAME = 1,
    TASK_COROUTINE = 5,
    TASK_NODE = 6,
    INTERPRETER_LIST = 8,
    THREAD_LIST = 12
};
enum { LARGEST_TASK = 512, LARGEST_STATE = 1 << 20 };

AsyncioLayout asyncio_layout_of_frames(const Layout *python)
{
    uint32_t version = python->version, body = python->object.size;
    AsyncioLayout layout = {.generator.frame = body, .frame.top = 72, .states = {-2, 0}, .awaited_depth = 1};
    if (version < PYTHON(3, 11))
        layout.bytecode = 48;
    if (version == PYTHON(3, 10)) {
        layout.frame.top = 80;
        layout.frame.state = 108;
    }
    if (version >= PYTHON(3, 11)) {
        layout.generator.frame = body + (version == PYTHON(3, 11) ? 64 : 56);
        layout.generator.state = layout.generator.frame - 5;
        layout.frame.top = 64;
    }
    if (version >= PYTHON(3, 13))
        layout.states.created = -3;
    if (version >= PYTHON(3, 15)) {
        layout.states.created = 0;
        layout.states.executing = 4;
        layout.awaited_depth = 2;
    }
    return layout;
}

/* A Task starts with a Future, which has grown within a version. What follows has kept its shape. */
bool asyncio_layout_add_tasks(AsyncioLayout *layout, const Layout *python, uint64_t future_size,
                              uint64_t task_size, const uint64_t *debug)
{
    uint32_t version = python->version;
    if (task_size > LARGEST_TASK || future_size > task_size)
        return false;
    layout->future.first_callback = python->object.size + 8;
    layout->future.callbacks = python->object.size + 24;
    layout->task.waiter = (uint32_t)future_size + (version >= PYTHON(3, 13) ? 8 : 0);
    layout->task.coroutine = layout->task.waiter + 8;
    layout->task.name = layout->task.waiter + 16;
    if (version < PYTHON(3, 14)) {
        uint64_t own_size = task_size - future_size;
        return own_size == (version == PYTHON(3, 11) || version == PYTHON(3, 12) ? 48 : 40);
    }
    if (!debug || debug[TASK_SIZE] != task_size || debug[TASK_COROUTINE] != layout->task.coroutine ||
        debug[TASK_NAME] != layout->task.name || debug[TASK_NODE] >= task_size ||
        debug[INTERPRETER_LIST] > LARGEST_STATE || debug[THREAD_LIST] > LARGEST_STATE)
        return false;
    layout->task.node = (uint32_t)debug[TASK_NODE];
    layout->lists.interpreter = (uint32_t)debug[INTERPRETER_LIST];
    layout->lists.thread = (uint32_t)debug[THREAD_LIST];
    return true;
}
