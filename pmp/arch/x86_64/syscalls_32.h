/* The 32-bit numbers share their macros' names with the 64-bit ones, so they need a file of their own. */
#pragma once

const char *syscall_name_32(long number);
