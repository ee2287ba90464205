/* access_variant.h: what an access asks of the caches, beyond its kind. That follows from the bytes of its
 * instruction, so no trace stores it. The examples are x86 instructions. */
#ifndef FURROW_ARCH_ACCESS_VARIANT_H
#define FURROW_ARCH_ACCESS_VARIANT_H

#include "arch/arch.h"

/* An access that asks for nothing special has its enum access_kind for a variant. For a prefetch that is
 * prefetcht0, and for a flush clflush and clflushopt. */
enum access_variant {
    VARIANT_LOCKED_READ = ACCESS_KINDS, /* Of an atomic instruction. */
    VARIANT_STREAMING_WRITE,     /* Non-temporal: movnti, movntdq, maskmovdqu, clzero and their like. */
    VARIANT_DIRECT_WRITE,        /* The same, but never combined with another: movdiri, movdir64b. */
    VARIANT_PREFETCH_SECOND,     /* prefetcht1 */
    VARIANT_PREFETCH_LAST,       /* prefetcht2 */
    VARIANT_PREFETCH_ONCE,       /* prefetchnta */
    VARIANT_PREFETCH_OWN,        /* prefetchw */
    VARIANT_PREFETCH_OWN_SECOND, /* prefetchwt1 */
    VARIANT_WRITE_BACK,          /* clwb */
    VARIANT_DEMOTE,              /* cldemote */
    ACCESS_VARIANTS,
};

/* Of an access of that kind by the block's instruction `index`. */
static inline unsigned access_variant_of(const struct block *block, unsigned index, enum access_kind kind)
{
    return arch_of_block(block)->access_variant(block, index, kind);
}

static inline enum access_kind variant_kind(unsigned variant)
{
    return variant < ACCESS_KINDS                   ? (enum access_kind)variant
           : variant == VARIANT_LOCKED_READ         ? ACCESS_READ
           : variant <= VARIANT_DIRECT_WRITE        ? ACCESS_WRITE
           : variant <= VARIANT_PREFETCH_OWN_SECOND ? ACCESS_PREFETCH
                                                    : ACCESS_FLUSH;
}

static inline bool variant_owns(unsigned variant)
{
    return variant == VARIANT_PREFETCH_OWN || variant == VARIANT_PREFETCH_OWN_SECOND;
}

static inline bool variant_bypasses(unsigned variant)
{
    return variant == VARIANT_STREAMING_WRITE || variant == VARIANT_DIRECT_WRITE;
}

#endif
