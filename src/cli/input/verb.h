/* verb.h: what the folder of a verb gives to main.c: a `const struct verb NAME_verb`. */
#ifndef FURROW_CLI_INPUT_VERB_H
#define FURROW_CLI_INPUT_VERB_H

#include "cli/print/exit_status.h"

struct verb {
    const char *name;
    int (*run)(int argc, char **argv); /* A main function, with the verb's name in argv[0]. */
    const char *summary;               /* One line for `furrow --help`. */
};

#endif
