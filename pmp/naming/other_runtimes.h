/* Interpreters and virtual machines whose own frames pmp cannot read. */
#pragma once

/* For a module or a program of one: what is missing, and what would help. Otherwise NULL. */
const char *other_runtime_note(const char *module_path);
