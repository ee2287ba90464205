/* abi.h: the contract between translated code and the runtime. Assembly includes the first half.
 *
 * In translated code GS points at the running thread's state, and r11 is the cursor into its log. Each guest
 * register is either in the processor's register or in its spill slot; between blocks only r11 is spilled.
 * The slots of rcx and r10 then hold those registers' values too, so a block can borrow them without a store.
 * The stack pointer and the flags are always the program's.
 *
 * Code that logs nothing keeps two numbers in r11 instead: THREAD_DEPTH in the low 16 bits, and above them
 * COUNT_BASE plus its count of units, so that the same safe point serves to stop it. */
#ifndef FURROW_GUEST_ABI_ABI_H
#define FURROW_GUEST_ABI_ABI_H

/* Offsets from GS into `struct guest_thread`, which is private to the process. */
#define THREAD_SPILL 0
#define THREAD_TABLE 128      /* The first-level branch table's address over 8; the low 16 bits are 0. */
#define THREAD_ENTER_STOP 136 /* Takes r10 = a `struct stop`, with the old r10 in THREAD_REGISTERS. */
#define THREAD_ENTER_MISS 144 /* Takes r10 = a guest pc, with r10 and rcx spilled. */
#define THREAD_FS_BASE 152
#define THREAD_GS_BASE 160 /* The program's own idea of it. */
#define THREAD_ORDERED 168 /* Not 0 once another thread or process may share memory with this one. */
#define THREAD_SELF 176
#define THREAD_STACK 184
#define THREAD_RESUME 192
#define THREAD_PENDING 200
#define THREAD_REGISTERS 208 /* Sixteen, then the flags, then the pc. */
#define THREAD_FLAGS 336
#define THREAD_PC 344
#define THREAD_ENTER_STALE 352  /* Like THREAD_ENTER_MISS, from a block that a better one has replaced. */
#define THREAD_ENTER_RETURN 360 /* Like THREAD_ENTER_MISS, from an awaited return. */
#define THREAD_TABLE_STATE 368  /* Points to where the second-level table's address is. */
#define THREAD_AWAITED 376      /* Minus the stack pointer behind the awaited return, or 0. */
#define THREAD_COUNT 384        /* Of units, in code that logs. */
#define THREAD_DEPTH 392        /* 16 bits: the top of the ring of frames, in steps of FRAME_DEPTH_STEP. */
#define THREAD_NOTED 400        /* A count or mask that varies, or rsp before it is loaded; see table_exit. */
#define THREAD_SCRATCH 408      /* For rcx, where nothing can fault. */
#define THREAD_REFUSES_CALL 416 /* Like a pending signal, it keeps a system call from starting. */
#define THREAD_DATA_ADDRESS 424 /* Of an operand whose bytes are staged. */
#define THREAD_DATA_IS_LEFT 432 /* Not 0 if the runtime leaves an instruction to run as it is, and fault. */
#define THREAD_DATA_REQUEST 440 /* A `struct data_request`. */
#define THREAD_STAGING 448 /* 64 aligned bytes, which stand in for an operand so that it can be logged. */
#define THREAD_VECTOR_SPILL 512
/* A `struct awaited_call` that is the only one awaited, and that the runtime has not taken over; or one whose
 * slot is 0. */
#define THREAD_NOTED_CALL 576
#define THREAD_LATEST_FREE 616   /* A `struct freeing_call`. */
#define THREAD_HEAP_IS_PLAIN 648 /* Not 0 if an allocation or release takes just one undated event. */

/* A load waits for an earlier store to the same place in another page. So what translated code uses most lies
 * at different places: the fields above, then the limit, then the first frames. */

/* Offsets from GS to `struct thread_arrays`. */
#define THREAD_FRAMES (-388 * 1024 + 576)
#define THREAD_PASSES (-644 * 1024)

/* Offsets from GS into `struct thread_slot`, which the supervisor shares. */
#define THREAD_SLOT 4096
#define THREAD_PUBLISHED (THREAD_SLOT + 512)
#define THREAD_LIMIT (THREAD_SLOT + 520)

/* Offsets into `struct awaited_call`. */
#define CALL_RETURN_PC 8
#define CALL_ARGUMENTS 16
#define CALL_RESULT_EVENT 38

/* What enter_return may log for a noted call. 0 leaves that to the runtime's C. */
#define RESULT_OF_LOCK 1
#define RESULT_OF_ALLOCATOR 2 /* Plus the enum allocator. */

/* Of those events. */
#define LOCKED_HEADER 0x1105
#define LOCKED_CALL 1
#define ALLOCATED_HEADER 0x0a05

/* In place of a stop. */
#define STALE_ENTRY 1
#define AWAITED_RETURN 2

/* pc * FACTOR >> SHIFT, masked, is where a search of the second-level table starts, in bytes. */
#define TABLE_HASH_FACTOR 0x61c88647
#define TABLE_HASH_SHIFT 12

#ifndef __ASSEMBLER__

#include <stdbool.h>
#include <stdint.h>

enum {
    /* A link that goes to a higher pc within one such page needs no buffer check at its target. So no more
     * than this many records can be written between two checks. */
    UNCHECKED_SPAN_BYTES = 4096,
    COUNTED_SPAN_BYTES = 512, /* Likewise for units, where they are counted. */
    /* In changeable code, a link's stop lies right behind a jump to its target through the branch table. */
    LINK_BYPASS_BYTES = 36,
    NO_CODE_OFFSET = UINT16_MAX,
    COUNT_BASE = 1, /* Above the limit that asks for attention. */
    BLOCK_MAX_UNITS = 200,
    COUNT_SHIFT = 16,
    FRAME_DEPTH_STEP = 4,
};

/* Each mode has its own translations and branch tables. */
enum mode {
    MODE_GAP = 1,  /* The thread is not being recorded. */
    MODE_STEP = 2, /* Blocks of one instruction. */
    MODES = 4,
};

/* With five levels of page tables, more addresses than these are canonical. */
static inline bool is_always_canonical(uint64_t address)
{
    return (int64_t)(address << 16) >> 16 == (int64_t)address;
}

struct shadow_frame {
    uint64_t slot, return_pc; /* The slot is where the return address lies. */
};

struct awaited_call {
    uint64_t slot, return_pc, arguments[2];
    uint32_t site;
    uint8_t kind, detail; /* Of the hook. */
    uint8_t result_event;
};

/* A call of a function that frees. */
struct freeing_call {
    uint64_t address, function;
    struct shadow_frame call;
};

/* The program's state at one place in a block's code: before instruction `instruction` has had any effect. */
struct restore_point {
    int32_t pc_offset;    /* Of that instruction, from the block's pc. */
    uint16_t code_offset; /* Of an instruction that may fault, in the block's code; or NO_CODE_OFFSET. */
    uint16_t spilled;     /* A bit for each register that is in its spill slot. */
    uint16_t tail_offset; /* If not 0, a fault here goes on at this offset from the block_map. */
    uint8_t instruction;
    uint8_t cursor;            /* The register that holds the cursor... */
    uint8_t bias;              /* ...and how far that is past the start of the block's record. */
    uint8_t value_count;       /* Logged by the instructions before this one. */
    uint16_t flags_in_rax : 1; /* The arithmetic flags are in ax, as after `lahf; seto al`. */
    uint16_t fs_borrowed : 1;  /* FS has the program's GS base. */
    uint16_t is_hooked : 1;    /* The instruction has hooks, and they have run. */
    uint16_t is_fetch : 1;     /* The access reads the program's code, to compare it. */
    uint16_t is_update : 1;    /* The access reads what the instruction is about to change. */
    int16_t units : 11;        /* That have run, less those that have been counted. */
};

/* An exit that may take a non-canonical address to the branch table, with what it takes to undo its branch.
 * Code that logs nothing leaves the header that its record would have in THREAD_NOTED. */
struct table_exit {
    int32_t pc_offset, stack_change;
    uint8_t exit;                     /* What it adds to the block's first header, over 16. */
    uint8_t instruction, value_count; /* As in a point. */
    uint8_t units;                    /* Of the branch. */
};

/* Starts a block's cold part, which also holds its stops, its points, and right behind those its table exits.
 */
struct block_map {
    uint64_t pc;
    uint32_t log_id;
    uint16_t points_offset, point_count;
    uint16_t hooks_end; /* Where the block's code goes on behind its hooks; 0 if it has none. */
    uint16_t table_exit_count;
    uint16_t id_count; /* A hot block with many exits logs the ids that follow its own too. */
};

static inline const struct restore_point *block_map_points(const struct block_map *map)
{
    return (const struct restore_point *)((const uint8_t *)map + map->points_offset);
}

enum stop_reason {
    STOP_LINK,    /* A direct exit was taken and logged, and is not linked yet. No point. */
    STOP_CHECK,   /* The buffer is full, or a stamp or attention is due. A way back follows it. */
    STOP_SYSCALL, /* At a system call, which is exit `exit` and `length` bytes long. */
    STOP_CHANGED, /* The program's code is no longer what was translated. */
    /* Ends a tail. Its point counts the broken-off instruction; the one before does not. Where units are
     * counted, rcx holds the count or mask that is left, and a `struct variance` follows. */
    STOP_PARTIAL,
    STOP_FLAGS,   /* At a popf that sets the trap flag or the alignment check. A way back follows it. */
    STOP_HOOK,    /* At a block's start. A `struct hook` follows it, and then a way back. */
    STOP_SWITCH,  /* Like STOP_LINK, for good: the stack may have been unwound. `exit`: enum stack_load. */
    STOP_VARYING, /* Likewise: its accesses have to be counted. A `struct variance` follows. */
    STOP_DATA, /* Likewise, for a `struct data_request`. The last two, and STOP_PARTIAL, may have one too. */
    STOP_STRING, /* At a block's start, behind its hooks. A `struct string_stop` follows, and a way back. */
    STOP_LANES,  /* Before a masked load. A `struct lanes_stop` follows, and a way back. */
};

/* Data of the block's last instruction that the runtime is to log. */
struct data_request {
    uint16_t range_bytes[2]; /* At the addresses that are staged. */
    uint16_t lane_bytes;     /* Which are staged themselves. */
    bool is_aligned;         /* A range starts at a multiple of its size. */
    bool is_copy; /* The second range was read, and copied to the middle of the first. They may overlap. */
};

enum string_action { STRING_MOVE, STRING_COMPARE, STRING_SCAN, STRING_LOAD };

struct string_stop {
    uint8_t action, size, segment; /* The segment is that of rsi. */
    bool repeats, ends_if_equal, narrow;
};

/* The mask is in THREAD_NOTED. */
struct lanes_stop {
    uint8_t lane_bytes, lane_count, mask_bits;
    bool packed;
};

enum variance_kind { VARIANCE_REPEAT, VARIANCE_LANES, VARIANCE_RUNS, VARIANCE_PACKED };

/* For a rep, `lane_count` is its number of memory operands, and `mask_bits` how many bits of rcx count. */
struct variance {
    uint8_t kind, lane_count, mask_bits;
};

struct __attribute__((packed)) stop {
    int64_t target_offset; /* Of a stop without a point, from the block's pc. */
    uint16_t map_distance; /* From the block_map to this. */
    uint16_t point;
    uint8_t reason, exit, length;
};

static inline const struct block_map *stop_block_map(const struct stop *stop)
{
    return (const struct block_map *)((const uint8_t *)stop - stop->map_distance);
}

/* An arena starts with an index of its blocks in order of address. The rest is code. */
struct arena_index {
    _Atomic uint32_t count;
    uint32_t unused;
    struct arena_entry {
        uint32_t code_offset, map_offset;
    } entries[];
};

#endif
#endif
