/* How a user can get names for a module's code. Debug files help only for some modules. */
#pragma once

#include "symbols/module_index.h"

/* Whether pip or conda installed it. Neither publishes debug files. */
bool symbol_advice_is_prebuilt(const Module *module);

/* Sentences that are never freed. */
const char *symbol_advice_for_module(const ModuleIndex *index);
const char *symbol_advice_for_generated_code(void);
