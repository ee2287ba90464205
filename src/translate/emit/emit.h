/* emit.h: what the files of the code emitter share.
 *
 * The emitter follows where the program's state is as it goes, so that any place in the code can be turned
 * into a `struct restore_point`. r11 is the log's cursor. When an instruction needs the register that holds
 * the cursor, the cursor moves to the register that is needed last, so no instruction has to be encoded anew.
 * rcx and r10 serve as scratch registers. Once borrowed, they stay spilled until the program or an exit needs
 * them. Their slots are brought up to date before each link. A spill of what was just reloaded would chain
 * every call, return and safe point to the one before it, through memory.
 */
#ifndef FURROW_TRANSLATE_EMIT_EMIT_H
#define FURROW_TRANSLATE_EMIT_EMIT_H

#include "guest/abi/abi.h"
#include "translate/emit/assemble.h"
#include "translate/emit/translation.h"
#include "translate/plan/plan.h"
#include "translate/plan/request.h"

enum {
    EMIT_MAX_POINTS = 16 * SUPERBLOCK_MAX_INSTRUCTIONS,
    EMIT_MAX_RELOCATIONS = 16 * SUPERBLOCK_MAX_INSTRUCTIONS,
    NOWHERE = SUPERBLOCK_MAX_INSTRUCTIONS,
    CURSOR_HOME = REGISTER_R11,
    TARGET_REGISTER = REGISTER_R10, /* Holds the guest pc on the way through the branch table. */
    SCRATCH_REGISTERS = 1 << REGISTER_RCX | 1 << TARGET_REGISTER,
};

/* The instructions chosen for a block. Every conditional or indirect transfer is an exit; so is the end.
 */
struct superblock {
    unsigned count;
    struct decoded_instruction instructions[SUPERBLOCK_MAX_INSTRUCTIONS];
    struct instruction places[SUPERBLOCK_MAX_INSTRUCTIONS];
    uint16_t exported[SUPERBLOCK_MAX_INSTRUCTIONS]; /* Known to the block that an exit there leads to. */
    int64_t next_offset; /* Where control goes after the last one, unless that is indirect. */
    /* The units that the instructions before each count for; all 0 if none are counted. */
    uint8_t units_before[SUPERBLOCK_MAX_INSTRUCTIONS + 1];
    bool counts_partial; /* A rep or a gather that a fault breaks off counts as far as it got. */
    unsigned hook_count; /* Of the first instruction. */
    struct hook hooks[MAX_HOOKS];
    bool is_rare[SUPERBLOCK_MAX_INSTRUCTIONS]; /* The exit there may be left to a sibling. */
    unsigned
        check_at; /* The instruction that the safe point precedes, or NOWHERE if it is in the prologue. */
    struct plan plan;
};

struct emit_state {
    uint8_t instruction;
    uint8_t cursor, bias;
    uint8_t value_count; /* Logged by earlier instructions. */
    uint8_t counted;     /* Units. */
    uint16_t spilled;
    uint16_t saved; /* Scratch registers whose slots hold the program's values. */
    bool flags_in_rax;
};

enum detour_kind {
    DETOUR_RECORDED, /* The record has been finished before the branch. */
    DETOUR_BRANCH,
    DETOUR_GUARD,
    DETOUR_INDIRECT, /* It went elsewhere than the path. */
};

/* A branch whose taken path has work to do before it leaves. It is emitted behind the block. */
struct detour {
    uint32_t patch_offset;
    struct emit_state state;
    int64_t target_offset;
    uint8_t exit;
    uint8_t kind; /* enum detour_kind */
};

/* A return address that a push reads from behind the block. */
struct literal {
    uint32_t patch_offset;
    int64_t pc_offset;
};

struct emitter {
    const struct translate_request *request;
    const struct superblock *superblock;
    struct emit_state state;
    unsigned next_capture;
    const struct capture *data; /* The current instruction's. */
    unsigned point_count, relocation_count, link_count, detour_count, literal_count;
    unsigned table_exit_count, sibling_count, guard_count;
    unsigned spare_exits; /* Of the block itself, for rare exits. */
    bool is_recorded;     /* The next branch's record has been finished. */
    uint32_t entry_offset, body_offset, hooks_end;
    struct section hot, cold;
    struct restore_point points[EMIT_MAX_POINTS];
    struct relocation relocations[EMIT_MAX_RELOCATIONS];
    struct link links[SUPERBLOCK_MAX_EXITS];
    struct sibling siblings[MAX_SIBLINGS];
    struct table_exit table_exits[SUPERBLOCK_MAX_EXITS];
    struct guard_place guards[SUPERBLOCK_MAX_EXITS];
    struct detour detours[SUPERBLOCK_MAX_EXITS];
    struct literal literals[SUPERBLOCK_MAX_INSTRUCTIONS];
};

static inline const struct decoded_instruction *emit_current(const struct emitter *emitter)
{
    return &emitter->superblock->instructions[emitter->state.instruction];
}

static inline int32_t emit_pc_offset(const struct emitter *emitter)
{
    return emitter->superblock->places[emitter->state.instruction].pc_offset;
}

static inline bool is_indirect(const struct decoded_instruction *instruction)
{
    return instruction->treatment == TREAT_INDIRECT || instruction->treatment == TREAT_RETURN;
}

static inline bool may_leave(const struct decoded_instruction *instruction)
{
    return instruction->transfer == TRANSFER_BRANCH || is_indirect(instruction);
}

/* Whether the block goes on at the target of this conditional branch, and is left by falling through. */
static inline bool is_inverted(const struct superblock *superblock, unsigned index)
{
    const struct instruction *place = &superblock->places[index];
    return index + 1 < superblock->count && place[1].pc_offset != place->pc_offset + place->length;
}

static inline bool counts_variance(struct style style, const struct decoded_instruction *instruction)
{
    return style.unit == UNIT_ACCESSES && plan_varies(instruction);
}

/* Such an instruction ends its block, and the runtime takes over behind it. */
static inline bool stops_behind(struct style style, const struct decoded_instruction *instruction)
{
    return counts_variance(style, instruction) ||
           (style.logs_data &&
            (instruction->data.way == DATA_LANES || instruction->data.way == DATA_AFTERWARDS)) ||
           (style.stops_at_switch && decoded_switches_stack(instruction));
}

/* Such an instruction starts its block. */
static inline bool stops_for_string(struct style style, const struct decoded_instruction *instruction)
{
    return style.logs_data && instruction->data.way == DATA_STRING;
}

/* The latest exit of the block itself. */
static inline unsigned emit_latest_exit(const struct emitter *emitter)
{
    return emitter->siblings[0].exit_count - 1;
}

/* emit.c */
unsigned emit_find_dead_flags(const struct superblock *superblock); /* For its `check_at`. */
void emit_superblock(struct emitter *emitter, const struct translate_request *request,
                     const struct superblock *superblock);

/* emit_state.c. Where no section is named, code goes to the hot part. */
void emit_spill(struct emitter *emitter, struct section *code, uint8_t number);
void emit_unspill(struct emitter *emitter, struct section *code, uint8_t number);
void emit_borrow(struct emitter *emitter, uint8_t number); /* Spills rcx or r10, unless it is spilled. */
void emit_give_back(struct emitter *emitter, uint16_t registers); /* Those of them that are borrowed. */
void emit_save_scratch(struct emitter *emitter);                  /* Before a link. */
void emit_move_cursor(struct emitter *emitter, uint8_t number);
void emit_free_registers(struct emitter *emitter); /* Those that the current instruction uses. */
void emit_relocation(struct emitter *emitter, struct section *code, uint32_t offset,
                     enum relocation_kind kind);
void emit_guest_address(struct emitter *emitter, struct section *code, uint8_t target, int64_t pc_offset);
struct restore_point *emit_fault_point(struct emitter *emitter); /* For the next hot instruction. */
unsigned emit_stop_point(struct emitter *emitter);
uint32_t emit_stop(struct emitter *emitter, struct stop stop); /* Returns its offset in the cold part. */
void emit_aim_at_cold(struct emitter *emitter, uint32_t hot_patch, uint32_t cold_offset);
void emit_aim_at_hot(struct emitter *emitter, uint32_t cold_patch); /* At the hot part's end. */

/* emit_operand.c */
void emit_offset(struct emitter *emitter, uint8_t target, const struct memory *memory);
void emit_load(struct emitter *emitter, uint8_t target, const struct memory *memory);
void emit_load_bytes(struct emitter *emitter, unsigned bytes, uint8_t target, const struct memory *memory);
void emit_linear_address(struct emitter *emitter, uint8_t target, const struct memory *memory);
struct restore_point *emit_copy(struct emitter *emitter); /* NULL for a harmless instruction. */
void emit_staged(struct emitter *emitter); /* The instruction, with the staging area as its operand. */

/* emit_data.c and emit_data_stop.c. Without `logs_data`, the first is emit_copy and the next three do
 * nothing. */
struct restore_point *emit_with_data(struct emitter *emitter); /* The point is for one that can break off. */
void emit_log_target(struct emitter *emitter);                 /* Which r10 holds. */
void emit_log_return_address(struct emitter *emitter, int64_t pc_offset); /* Borrows rcx. */
void emit_stage_lanes(struct emitter *emitter, struct section *code);
void emit_string_stop(struct emitter *emitter);

/* emit_capture.c: logs the current instruction's next captures; returns the block's value count so far. */
unsigned emit_captures(struct emitter *emitter, struct section *code, bool after);
struct location emit_value_slot(const struct emitter *emitter, unsigned value);
void emit_read_ticks(struct emitter *emitter, struct section *code, struct location slot, bool fenced);
void emit_read_mask(struct section *code, const struct vector *vector); /* Into rcx. */

/* emit_exit.c */
void emit_record(struct emitter *emitter, unsigned instruction_count, unsigned value_count, bool taken);
void emit_branch(struct emitter *emitter);
void emit_side_branch(struct emitter *emitter,
                      unsigned value_count); /* It finishes the record only if it leaves. */
void emit_guard_exit(struct emitter *emitter,
                     uint32_t patch_offset); /* It leaves before the current instruction. */
void emit_push_return(struct emitter *emitter);
void emit_indirect(struct emitter *emitter, unsigned value_count);
void emit_expected_indirect(struct emitter *emitter, unsigned value_count);
void emit_syscall(struct emitter *emitter);
void emit_leave(struct emitter *emitter, unsigned exit, int64_t target_offset);
void emit_detours_and_literals(struct emitter *emitter);

/* emit_hook.c */
void emit_count(struct emitter *emitter, unsigned instruction_count); /* Those of the block that have run. */
void emit_note_variance(struct emitter *emitter);
/* Ends a tail with STOP_PARTIAL, behind the captures of `value_count` values. */
void emit_partial_stop(struct emitter *emitter, unsigned value_count);
void emit_final_stop(struct emitter *emitter, enum stop_reason reason);
void emit_push_frame(struct emitter *emitter, int32_t return_offset); /* Borrows rcx. */
void emit_pop_frame(struct emitter *emitter);                         /* Clobbers rcx. */
uint32_t
emit_return_check(struct emitter *emitter); /* Likewise. Returns the patch offset of its short jump. */
void emit_hook(struct emitter *emitter, const struct hook *hook);
uint32_t emit_jump_to_hook(struct emitter *emitter, const struct hook *hook); /* Returns the way back. */

/* emit_call_hook.c */
enum { MAX_WAYS_TO_STOP = 4 };

/* An inline hook's short jumps, all 0 at first. */
struct hook_ways {
    uint32_t to_stop[MAX_WAYS_TO_STOP], to_end; /* Patch offsets. */
    unsigned stop_count;
    uint32_t back, skip; /* The long jumps to its end. */
};

void emit_stop_if_rcx_is_0(struct emitter *emitter, struct hook_ways *ways);
/* The stop, for those jumps and for rcx other than 0. */
void emit_stop_unless_rcx_is_0(struct emitter *emitter, const struct hook *hook, struct hook_ways *ways);
void emit_load_return_address(struct emitter *emitter); /* Into rcx. */
/* Fills THREAD_NOTED_CALL, but for its arguments, and awaits the return. Clobbers rcx. */
void emit_note_call(struct emitter *emitter, const struct hook *hook, uint8_t result_event);
void emit_end_of_hook(struct emitter *emitter, const struct hook_ways *ways);

/* emit_mutex.c and emit_heap.c: in place of emit_hook, unless they return false. */
bool emit_mutex_hook(struct emitter *emitter, const struct hook *hook);
bool emit_heap_hook(struct emitter *emitter, const struct hook *hook);

/* emit_guard.c */
struct failure_jump {
    uint32_t test_offset, jump_offset, patch_offset; /* The last is the jump's. */
};

void emit_match(struct emitter *emitter, int64_t pc_offset); /* Tests in rcx whether r10 is that guest pc. */
struct failure_jump emit_jump_on_failure(struct emitter *emitter);
void emit_prologue(struct emitter *emitter, bool check_now);
void emit_check(struct emitter *emitter); /* Clobbers the flags. */
void emit_value_guard(struct emitter *emitter, const struct capture *capture);
void emit_popf_guard(struct emitter *emitter);

/* emit_compare.c */
struct comparison {
    unsigned place, first; /* The instruction that it precedes, and the first that it covers. */
};

void emit_comparison(struct emitter *emitter, struct comparison *next); /* Moves `next` on. */
void emit_first_comparison(struct emitter *emitter);                    /* Once more. */

#endif
