/* model_thread.h: hands copies of batches to a model on a thread of its own, so that the scan decodes
 * meanwhile. The model gets them in order, and must look at nothing but the batch. */
#ifndef FURROW_ANALYSIS_SUPPORT_MODEL_THREAD_H
#define FURROW_ANALYSIS_SUPPORT_MODEL_THREAD_H

#include "scan/scan.h"

/* Runs the scan to its end, and returns when `feed` has had every batch but the events. Copies have
 * neither runs nor a `pc` column. Blocks and views cannot be copied, so the scan waits while the model has a
 * batch with views, and for every batch if the model `reads_code`. */
void model_thread_run(struct scan *scan, bool reads_code,
                      void (*feed)(void *model, const struct batch *batch), void *model);

#endif
