/* baseline.h: the three actions of `furrow baseline`. Each is a main function. */
#ifndef FURROW_CLI_VERBS_BASELINE_BASELINE_H
#define FURROW_CLI_VERBS_BASELINE_BASELINE_H

#include "analysis/baseline/baseline.h"

int baseline_learn_main(int argc, char **argv);
int baseline_check_main(int argc, char **argv);
int baseline_list_main(int argc, char **argv);

/* Prints an error and returns NULL on failure, as it does if `path` is NULL. */
struct baseline *baseline_open(const char *verb, const char *path);

#endif
