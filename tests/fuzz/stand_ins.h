/* stand_ins.h: a made-up program, in the place of all that the supervisor learns from other processes or does
 * to them. Whatever id an input names, it leads to this program, whose memory is a file of the fuzzer's.
 *
 * stand_ins.c defines what procfs.c, remote.c and the follow files would. So if the supervisor comes to need
 * more of those, the target fails to link, and cannot reach another process unnoticed. */
#ifndef FURROW_TESTS_FUZZ_STAND_INS_H
#define FURROW_TESTS_FUZZ_STAND_INS_H

#include <stddef.h>
#include <stdint.h>

/* `settings` has bits of enum setting. All code starts as zeros. `run` is called in the place of each of the
 * server's sleeps. */
void program_start(unsigned settings, void (*run)(void));
void program_end(void);

void program_write(uint64_t guest_address, const uint8_t *bytes, size_t size_bytes);
void program_wait(uint64_t duration_ns); /* Time passes only by this. */

extern const struct process_follower stand_in_follower;

#endif
