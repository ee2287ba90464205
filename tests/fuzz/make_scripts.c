/* make_scripts FOLDER: writes fuzz_supervisor's first inputs: programs that keep to the protocol. */
#include "guest/abi/protocol.h"
#include "model/log.h"
#include "script.h"
#include "target.h"

#include <sched.h>

enum { SEEDS = 32, HOT_RECORDS = 3000, CHILD_ID = 1 };

// clang-format off
static const uint8_t code[] = {
    0x48, 0x8b, 0x03,                         /* top: mov rax, [rbx] */
    0x50,                                     /*      push rax */
    0x75, 0xfa,                               /*      jne top */
    0xf3, 0xa4,                               /*      rep movsb */
    0xf0, 0x48, 0x0f, 0xc1, 0x07,             /*      lock xadd [rdi], rax */
    0x62, 0xf2, 0x7d, 0x49, 0x90, 0x04, 0x88, /*      vpgatherdd zmm0 {k1}, [rax + zmm1*4] */
    0x8b, 0x05, 0x00, 0x01, 0x00, 0x00,       /*      mov eax, [rip + 0x100] */
    0x0f, 0x05,                               /*      syscall */
};
// clang-format on

static void add_step(GByteArray *script, enum step_kind kind, unsigned slot_index, size_t place,
                     const void *data, size_t size)
{
    struct script_step step = {kind, slot_index, place, size};
    g_byte_array_append(script, (const uint8_t *)&step, sizeof step);
    g_byte_array_append(script, data, size);
}

#define ADD_REQUEST(script, slot_index, ...)                                                                 \
    add_step(script, STEP_REQUEST, slot_index, 0, &(struct guest_request){__VA_ARGS__},                      \
             sizeof(struct guest_request))

/* Translates `code`, and logs a run up to its branch; or enough of them to make it hot. */
static void add_run(GByteArray *script, unsigned slot_index, unsigned seed, bool hot)
{
    unsigned settings = script->data[0];
    uint16_t place = (seed + seed / CODE_AREA_COUNT) % CODE_AREA_COUNT * CODE_AREA_BYTES;
    add_step(script, STEP_SCRIBBLE_CODE, 0, place, code, sizeof code);
    add_step(script, STEP_SCRIBBLE_SLOT, slot_index, offsetof(struct thread_slot, sample), code, sizeof code);
    ADD_REQUEST(script, slot_index, .kind = REQUEST_TRANSLATE, .address = code_address(place),
                .sample_bytes = settings & SETTING_UNREADABLE ? sizeof code : 0, .flag = slot_index);

    struct sample *sample = sample_new(COMPRESSION_FAST, 0);
    unsigned value_count = settings & SETTING_FLOW ? 0 : settings & SETTING_PLAIN ? 2 : 1;
    sample_log_state(sample, seed);
    size_t start = sample->log.size;
    sample_log(sample, log_block_header(LOG_FIRST_BLOCK, 0, value_count), (uint64_t[]){64, 128}, value_count);
    size_t record_bytes = sample->log.size - start;
    sample_log_event(sample, EVENT_SYSCALL, VALUES(100, 60));
    add_step(script, STEP_SCRIBBLE_BUFFER, slot_index, 0, sample->log.bytes, sample->log.size);
    if (hot)
        add_step(script, STEP_FILL_BUFFER, slot_index, start, sample->log.bytes + start, record_bytes);
    add_step(script, hot ? STEP_SUBMIT : STEP_PUBLISH, slot_index,
             hot ? start + HOT_RECORDS * record_bytes : sample->log.size, NULL, 0);
    add_step(script, STEP_WAIT, 0, 1, NULL, 0);
    sample_free(sample);
}

static GByteArray *make_script(unsigned seed)
{
    static const uint64_t clone_flags[] = {0, CLONE_VM | CLONE_THREAD, CLONE_VM | CLONE_VFORK};
    GByteArray *script = g_byte_array_append(g_byte_array_new(), &(uint8_t){seed * 2 + seed / 16}, 1);
    add_run(script, 0, seed, true);
    ADD_REQUEST(script, 0, .kind = REQUEST_RESERVE, .clone_flags = clone_flags[seed % 3]);
    ADD_REQUEST(script, seed % 2, .kind = REQUEST_BORN, .index = 1, .serial = 2, .id = CHILD_ID);
    ADD_REQUEST(script, 1, .kind = seed % REQUEST_KINDS, .end = UINT64_MAX, .flag = seed / 16);
    add_run(script, 1, seed, false);
    add_step(script, STEP_SCRIBBLE_SLOT, 1, offsetof(struct thread_slot, exit_reason),
             (uint32_t[]){seed % (EXIT_REASON_ASSERTION + 1), seed % NATIVE_CAUSES}, 2 * sizeof(uint32_t));
    add_step(script, STEP_FLUSH + seed % (STEP_KINDS - STEP_FLUSH), 1, 0, NULL, 0);
    add_step(script, STEP_WAIT, 0, 3000, NULL, 0);
    return script;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GByteArray) script = make_script(seed);
        save_seed(argv[1], "supervisor", seed, script->data, script->len);
    }
    return 0;
}
