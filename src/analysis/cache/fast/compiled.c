#include "analysis/cache/fast/compiled_private.h"

#include "scan/playback.h"
#include "trace/replay/player.h"

WITH_EXTENSIONS __attribute__((noinline)) static void miss(struct fast_model *fast, uint64_t address,
                                                           uint32_t size_bytes, unsigned variant)
{
    fast_model_miss_lru(fast, address, size_bytes, variant);
}

WITH_EXTENSIONS HOT_BODY void play_access(struct fast_model *fast, uint64_t address, uint32_t size_bytes,
                                          unsigned variant)
{
    const struct hit_tests *tests = &fast->sides[side_of(variant)].tests;
    if (!try_hit(with_standard_sizes(tests, tests->has_tlb), address, size_bytes, variant,
                 ++fast->hierarchy->clock))
        miss(fast, address, size_bytes, variant);
}

#if defined(__x86_64__)
/* Returns the new time. */
WITH_EXTENSIONS __attribute__((used)) static uint64_t play_failed_check(const char *cells, uint64_t address,
                                                                        const uint8_t *jump, uint64_t now)
{
    const struct routine_context *context =
        (const struct routine_context *)(cells - offsetof(struct routine_context, cells));
    const struct checked_access *access = (const struct checked_access *)(jump + JUMP_BYTES + 1);
    struct fast_model *fast = context->fast;
    struct hierarchy *hierarchy = fast->hierarchy;
    size_t count = jump[JUMP_BYTES];
    hierarchy->clock = now;
    if (count == 1) {
        fast_model_miss_lru(fast, address ^ context->space, access->size_bytes, access->variant);
    } else {
        for (const struct checked_access *end = access + count; access < end; access++)
            play_access(fast, (address + access->offset) ^ context->space, access->size_bytes,
                        access->variant);
    }
    return hierarchy->clock + 1;
}

/* Keeps what a routine has in registers that C may change. */
__attribute__((naked)) static void fall_back(void)
{
    __asm__("push %rdi; push %rsi; push %rcx; push %r8; push %r9; push %r10; push %r11\n"
            "mov %rsp, %r15; and $-16, %rsp\n"
            "mov %rcx, %rdi; mov %rax, %rsi; mov 56(%r15), %rdx; mov %r12, %rcx\n"
            "call play_failed_check\n"
            "mov %rax, %r12; mov %r15, %rsp\n"
            "pop %r11; pop %r10; pop %r9; pop %r8; pop %rcx; pop %rsi; pop %rdi\n"
            "ret");
}

/* The hot loop. It stops at a record that has no routine, or that ends past that position. */
WITH_EXTENSIONS static void run_routines(struct routine_context *context, struct player *player,
                                         uint64_t end_position)
{
    enum { PREFETCH_STEPS = 4, PREFETCH_LINES = 4, MANY_EDGES = 4096, BUCKET_BITS = 16 };
    struct hierarchy *hierarchy = context->fast->hierarchy;
    const struct routine *routines = hierarchy->batch->playback->routines;
    const uint32_t *steps = player->loaded->records.steps, *step = steps + player->next_step;
    const uint32_t *end = steps + player_next_event_step(player);
    bool prefetches =
        player->loaded->records.edge_count > MANY_EDGES && end - step > 2 * (ptrdiff_t)PREFETCH_STEPS;
    const uint32_t *prefetch_end = prefetches ? end - 2 * (ptrdiff_t)PREFETCH_STEPS : step;
    const uint64_t *values = player->values;
    uint64_t left = end_position - player->instr;
    struct way_predictor *predictors = hierarchy->core->predictors;
    context->fall_back = fall_back;
    register uint64_t now __asm__("r12") = hierarchy->clock;
    register uint64_t space __asm__("r13") = context->space;
    register uint64_t field __asm__("r14") = BUCKET_BITS << 8 | STANDARD_LINE_SHIFT;
    for (; step < end; step++) {
        const struct routine *routine = &routines[*step];
        routine_code *code = routine->code;
        if (routine->access_count == NO_PLAN || routine->instruction_count > left)
            break;
        left -= routine->instruction_count;
        const uint64_t *own = values;
        values += routine->value_count;
        if (step < prefetch_end) {
            const char *later = (const char *)(uintptr_t)routines[step[PREFETCH_STEPS]].code;
            __builtin_prefetch(&routines[step[2 * (ptrdiff_t)PREFETCH_STEPS]]);
#pragma GCC unroll 4
            for (size_t i = 0; i < PREFETCH_LINES; i++)
                __builtin_prefetch(later + i * HOST_LINE_BYTES, 0, 2);
        }
        __asm__ volatile(
            "add $-128, %%rsp; call *%%rax; sub $-128, %%rsp" /* Past the red zone. */
            : "+r"(now), "+a"(code)
            : "D"(player->registers), "S"(own), "c"(context->cells), "b"(predictors), "r"(space), "r"(field)
            : "rdx", "r8", "r9", "r10", "r11", "r15", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6",
              "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "cc", "memory");
    }
    hierarchy->clock = now;
    player->instr = end_position - left;
    player->values = values;
    player->next_step = (uint32_t)(step - steps);
}
#else
#define run_routines(context, player, end_position) g_assert_not_reached()
#endif

/* How many more elements lie within the line of this one. */
static uint64_t elements_in_line(uint64_t address, const struct expansion *expansion)
{
    const uint64_t line_bytes = 1 << STANDARD_LINE_SHIFT, offset = address % line_bytes;
    if (offset + expansion->size > line_bytes)
        return 0;
    return (expansion->stride == expansion->size ? line_bytes - offset - expansion->size : offset) /
           expansion->size;
}

/* Between two elements of a string. If the next passes its hit test, then so do all that stay in its lines.
 */
WITH_EXTENSIONS static void pass_elements(struct routine_context *context, struct expansion *expansion)
{
    const uint8_t kinds[2] = {expansion->op->kind, expansion->op->second_kind};
    size_t operands = kinds[1] == ACCESS_FETCH ? 1 : 2;
    uint64_t count = expansion->left / operands;
    for (size_t i = 0; count && i < operands; i++) {
        bool hits = try_hit(context->fast->sides[SIDE_DATA].tests, expansion->address[i] ^ context->space,
                            expansion->size, kinds[i], ++context->fast->hierarchy->clock);
        count = hits ? MIN(count, 1 + elements_in_line(expansion->address[i], expansion)) : 0;
    }
    for (size_t i = 0; i < operands; i++) {
        expansion->address[i] += count * expansion->stride;
        context->counts[kinds[i]] += count;
    }
    expansion->left -= count * operands;
}

/* Plays the current record's instructions from `index` up to `end`, operation by operation. */
WITH_EXTENSIONS static void play_record(struct routine_context *context, struct player *player,
                                        unsigned index, unsigned end)
{
    struct fast_model *fast = context->fast;
    const struct block *block = player->edge->block;
    uint64_t space = context->space, fetched_line = UINT64_MAX;
    bool has_variants = player->edge->traits & TRAIT_VARIANTS;
    struct expansion expansion = {0};
    for (bool has_access = true; has_access;) {
        struct access access = {0};
        has_access = player_next_access(player, end, &expansion, &access);
        for (unsigned reach = has_access ? expansion.op->instruction + 1U : end; index < reach; index++) {
            uint64_t pc = instruction_pc(block, index);
            uint8_t length = block->instructions[index].length;
            uint64_t line = (pc + length - 1) >> STANDARD_LINE_SHIFT;
            if (line != fetched_line || pc >> STANDARD_LINE_SHIFT != line)
                play_access(fast, pc ^ space, length, ACCESS_FETCH);
            fetched_line = line;
        }
        if (has_access && (access.kind != ACCESS_PREFETCH || fast->hierarchy->job.config.software_prefetch))
            play_access(fast, access.address ^ space, access.size,
                        has_variants ? access_variant_of(block, expansion.op->instruction, access.kind)
                                     : access.kind);
        if (access.kind == ACCESS_FLUSH)
            fetched_line = UINT64_MAX;
        context->counts[access.kind] += has_access;
        if (expansion.left && expansion.op->code == OP_STRING && !expansion.second && !has_variants)
            pass_elements(context, &expansion);
    }
    if (end == player->edge->instruction_count)
        player_finish_record(player);
}

void compiled_play(struct fast_model *fast, uint64_t instr, uint64_t count, uint64_t references[DEMAND_KINDS])
{
    struct hierarchy *hierarchy = fast->hierarchy;
    struct player *player = hierarchy->batch->playback->player;
    struct routine_context context;
    context.fast = fast;
    context.space = batch_space_bits(hierarchy->batch);
    memset(context.counts, 0, sizeof context.counts);
    uint64_t position = instr - player->loaded->chunk.first_instruction, end = position + count;
    while (position < end) {
        if (!player->edge) {
            player_leave_record(player);
            run_routines(&context, player, end);
            position = player->instr;
            if (position == end || !player_next_record(player))
                break;
        }
        uint64_t start = player->instr, stop = MIN(end, start + player->edge->instruction_count);
        play_record(&context, player, (unsigned)(position - start), (unsigned)(stop - start));
        position = stop;
    }
    references[ACCESS_FETCH] += count;
    references[ACCESS_READ] += context.counts[ACCESS_READ];
    references[ACCESS_WRITE] += context.counts[ACCESS_WRITE];
    if (!hierarchy->job.config.software_prefetch)
        hierarchy_totals(hierarchy, hierarchy->row)->ignored_prefetches += context.counts[ACCESS_PREFETCH];
}
