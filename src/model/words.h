/* words.h: what results call the things in a trace. */
#ifndef FURROW_MODEL_WORDS_H
#define FURROW_MODEL_WORDS_H

#include "model/model.h"

const char *allocator_word(uint64_t allocator);
const char *sync_call_word(uint64_t call);
const char *ending_word(enum ending ending);
char *build_id_text(const struct module *module); /* Free it with g_free. */

#endif
