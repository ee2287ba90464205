/* file_translations.h: the short blocks of one executable segment of a file, which any program that maps the
 * segment can install without translating them again. Thread safe. */
#ifndef FURROW_RECORD_CODE_SPACE_FILE_TRANSLATIONS_H
#define FURROW_RECORD_CODE_SPACE_FILE_TRANSLATIONS_H

#include "translate/emit/translation.h"

struct file_translations;

/* Each translation is paid for from *budget_bytes, which several may share. */
struct file_translations *file_translations_new(_Atomic int64_t *budget_bytes);
void file_translations_free(struct file_translations *kept);

/* `offset` counts from the segment's start. `variant`, below TRANSLATION_VARIANTS, tells the translations of
 * one offset apart. The caller must compare the bytes, because a process can change them. */
enum { TRANSLATION_VARIANTS = 32 };
const struct translation *file_translations_find(struct file_translations *kept, uint64_t offset,
                                                 unsigned variant);
/* Keeps a copy and returns it. NULL if there is one already, or the budget is spent. */
const struct translation *file_translations_add(struct file_translations *kept, uint64_t offset,
                                                unsigned variant, const struct translation *translation);

#endif
