/* machine.h: the processor, its clocks and its memory. */
#ifndef FURROW_RECORD_OS_MACHINE_H
#define FURROW_RECORD_OS_MACHINE_H

#include "base/error.h"
#include "model/model.h"

#define NS_A_MILLISECOND UINT64_C(1000000)

uint64_t machine_ticks(void);
uint64_t machine_ns(void); /* Monotonic. */
/* Both clocks, read as close together as can be done. */
void machine_clocks(uint64_t *ticks, uint64_t *ns);

uint64_t machine_memory_bytes(void); /* Or the container's, if that is less. */

/* Fills in the processor's name, which is static, and its xsave layout. Fails if it has no xsave. */
bool machine_describe(struct recording *recording, GError **error);

#endif
