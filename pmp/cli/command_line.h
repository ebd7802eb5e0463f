/* Parsing and checking the command line. */
#pragma once

#include "cli/options.h"

/* Call options_deinit even if this fails. */
bool options_parse(int argc, char **argv, Options *options, Error *error);

/* Adds the processes that --name asks for. False if a name has none. */
bool options_find_named(Options *options, Error *error);
void options_deinit(Options *options);
