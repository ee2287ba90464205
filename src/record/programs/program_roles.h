/* program_roles.h: guesses from a program's path whether it is the one that the user means to record, or only
 * starts it or helps it. The guess decides which warning is given, and never what is recorded. */
#ifndef FURROW_RECORD_PROGRAMS_PROGRAM_ROLES_H
#define FURROW_RECORD_PROGRAMS_PROGRAM_ROLES_H

#include <stdbool.h>

/* The later ones are likelier to be meant. */
enum program_role {
    ROLE_LAUNCHER,    /* A shell, make, env, and the like. */
    ROLE_UTILITY,     /* What scripts run in passing, such as mkdir. */
    ROLE_INTERPRETER, /* Its script may be a harness or a benchmark. */
    ROLE_INSTALLED,   /* Any other program of the system. */
    ROLE_OWN,
};

enum program_role program_role_of(const char *path);

static inline bool role_may_wrap(enum program_role role)
{
    return role == ROLE_LAUNCHER || role == ROLE_INTERPRETER;
}

#endif
