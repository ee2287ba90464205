/* script.h: the input of fuzz_supervisor, which says what a traced program does.
 *
 * It is a byte of settings and then a run of steps. A step is a `struct script_step` and `size` bytes of
 * data. */
#ifndef FURROW_TESTS_FUZZ_SCRIPT_H
#define FURROW_TESTS_FUZZ_SCRIPT_H

#include <stddef.h>
#include <stdint.h>

struct writer;

enum setting {
    SETTING_FLOW = 1,
    SETTING_PLAIN = 2,
    SETTING_UNREADABLE = 4, /* The supervisor has to ask for samples of the code. */
    SETTING_FOREIGN = 8,    /* Children see other process ids. */
    SETTING_SEIZABLE = 16,  /* An exec can be followed. */
    SETTING_ORPHANED = 32,  /* Parents have gone. */
};

enum step_kind {
    STEP_SCRIBBLE_SLOT,    /* The data goes to `place` in the slot's page... */
    STEP_SCRIBBLE_CONTROL, /* ...or in the control block... */
    STEP_SCRIBBLE_BUFFER,  /* ...or in the current buffer... */
    STEP_SCRIBBLE_CODE,    /* ...or in the program's code, as code_address has it. */
    STEP_FILL_BUFFER,      /* The data is repeated from `place` as far as a place can reach. */
    STEP_REQUEST,          /* The data is the start of a `struct guest_request`. */
    STEP_PUBLISH,          /* The current buffer holds `place` bytes. */
    STEP_SUBMIT,           /* Likewise, and it is handed over. */
    STEP_FLUSH,
    STEP_END_THREAD,
    STEP_DIE,
    STEP_EXEC,
    STEP_WAIT, /* For `place` milliseconds. */
    STEP_RELEASE,
    STEP_KINDS,
};

struct script_step {
    uint8_t kind;
    uint8_t slot_index;
    uint16_t place;
    uint16_t size;
};

enum { CODE_AREA_COUNT = 8, CODE_AREA_BYTES = 8192 };

#define RUNTIME_ADDRESS UINT64_C(0x7d0000000000)

/* The upper bits of a place choose one of the program's areas, and the lower ones a byte in it. */
static inline uint64_t code_address(uint16_t place)
{
    static const uint64_t starts[CODE_AREA_COUNT] = {0x400000,       0x402000,       0x404000,
                                                     0x555500000000, 0x7f0000000000, 0x7f0000002000,
                                                     0x7f8000000000, 0x7fffffffd000};
    return starts[place / CODE_AREA_BYTES] + place % CODE_AREA_BYTES;
}

/* Serves a family that acts out the script, which has at least its settings. */
void script_play(const uint8_t *bytes, size_t size_bytes, struct writer *writer);

#endif
