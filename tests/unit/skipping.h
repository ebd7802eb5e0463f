/* Skips that test_programs.py can show. Include it after cmocka.h. */
#pragma once

/* Ends one test. */
#define skip_because(...)                                                                                    \
    do {                                                                                                     \
        print_message("skipped: " __VA_ARGS__);                                                              \
        print_message("\n");                                                                                 \
        skip();                                                                                              \
    } while (0)

/* For main to return, where no test of the program applies. */
static inline int skip_program(const char *reason)
{
    print_message("skipped: %s\n", reason);
    return 77;
}
