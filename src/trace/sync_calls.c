#include "trace/sync_calls.h"

const struct sync_function sync_functions[] = {
    {"pthread_join", SYNC_JOIN, .awaited = true},
    {"pthread_mutex_lock", SYNC_MUTEX_LOCK, .awaited = true},
    {"pthread_mutex_unlock", SYNC_MUTEX_UNLOCK, .awaited = false},
};

const size_t sync_function_count = sizeof sync_functions / sizeof *sync_functions;
