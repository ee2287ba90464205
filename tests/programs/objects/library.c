/* One global, whose first word the loader writes before any of the library's code runs. */
#ifndef NAME
#define NAME red
#endif

static int target;
void *NAME[2] = {&target};
