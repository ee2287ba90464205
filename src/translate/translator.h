/* translator.h: turns guest code into a superblock: its recipe, and code that runs it and writes the log.
 * Use a translator from one thread at a time. */
#ifndef FURROW_TRANSLATE_TRANSLATOR_H
#define FURROW_TRANSLATE_TRANSLATOR_H

#include "translate/emit/translation.h"
#include "translate/plan/plan.h"
#include "translate/plan/request.h"

struct translator;

/* A failure concerns the instruction at `guest_pc`. A later instruction that fails just ends the block. */
enum translate_status { TRANSLATE_OK, TRANSLATE_TRUNCATED, TRANSLATE_UNKNOWN, TRANSLATE_UNSUPPORTED };

struct translator *translator_new(enum detail detail, enum address_mode mode);
void translator_free(struct translator *translator); /* Accepts NULL. */

/* *out belongs to the translator and is valid until the next call. Its block has no id and no module. */
enum translate_status translate(struct translator *translator, const struct translate_request *request,
                                const struct translation **out);
/* The plan of the latest translation, which says what it logs and guards. */
const struct plan *translator_plan(const struct translator *translator);

#endif
