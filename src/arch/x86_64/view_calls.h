/* view_calls.h: the system calls that make, move and end views. */
#ifndef FURROW_ARCH_X86_64_VIEW_CALLS_H
#define FURROW_ARCH_X86_64_VIEW_CALLS_H

#include "model/view_change.h"

#endif
