#include "arch/getter.h"

#include "base/cursor.h"

uint64_t arch_variable_of_getter(const uint8_t *bytes, size_t size, uint64_t address)
{
    static const uint8_t load[] = {0x48, 0x8b, 0x05}; /* mov DISPLACEMENT(%rip), %rax */
    const uint8_t *found = memmem(bytes, size, load, sizeof load);
    if (!found)
        return 0;
    Cursor cursor = cursor_over(bytes, size);
    cursor_take(&cursor, (size_t)(found - bytes) + sizeof load);
    int64_t displacement = cursor_signed(&cursor, 4);
    return cursor.overrun ? 0 : address + (size - cursor.left) + (uint64_t)displacement;
}
