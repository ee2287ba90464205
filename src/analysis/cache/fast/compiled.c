#include "analysis/cache/fast/compiled.h"

#include "scan/playback.h"
#include "trace/replay/player.h"

WITH_EXTENSIONS __attribute__((noinline)) static void miss(struct quick *quick, uint64_t address,
                                                           uint32_t size_bytes, unsigned variant)
{
    usual_miss(quick->hierarchy, &quick->sides[side_of(variant)], address, size_bytes, variant);
}

WITH_EXTENSIONS HOT_BODY void play_access(struct quick *quick, uint64_t address, uint32_t size_bytes,
                                          unsigned variant)
{
    const struct gates *gates = &quick->sides[side_of(variant)].gates;
    if (!gate_hit(as_usual_gates(gates, gates->has_tlb), address, size_bytes, variant,
                  ++quick->hierarchy->clock))
        miss(quick, address, size_bytes, variant);
}

#if defined(__x86_64__)
/* Returns the new time. */
WITH_EXTENSIONS __attribute__((used)) static uint64_t play_probed(const char *cells, uint64_t address,
                                                                  const uint8_t *jump, uint64_t now)
{
    const struct prober *prober = (const struct prober *)(cells - offsetof(struct prober, cells));
    const struct probed_access *access = (const struct probed_access *)(jump + PROBE_JUMP_BYTES + 1);
    struct quick *quick = prober->quick;
    struct hierarchy *hierarchy = quick->hierarchy;
    size_t count = jump[PROBE_JUMP_BYTES];
    hierarchy->clock = now;
    if (count == 1) {
        usual_miss(hierarchy, &quick->sides[side_of(access->variant)], address ^ prober->space,
                   access->size_bytes, access->variant);
    } else {
        for (const struct probed_access *end = access + count; access < end; access++)
            play_access(quick, (address + access->offset) ^ prober->space, access->size_bytes,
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
            "call play_probed\n"
            "mov %rax, %r12; mov %r15, %rsp\n"
            "pop %r11; pop %r10; pop %r9; pop %r8; pop %rcx; pop %rsi; pop %rdi\n"
            "ret");
}

/* The hot loop. It stops at a record that has no routine, or that ends past that position. */
WITH_EXTENSIONS static void run_routines(struct prober *prober, struct player *player, uint64_t end_position)
{
    enum { PREFETCH_STEPS = 4, PREFETCH_LINES = 4, MANY_EDGES = 4096, BUCKET_BITS = 16 };
    struct hierarchy *hierarchy = prober->quick->hierarchy;
    const struct routine *routines = hierarchy->batch->playback->routines;
    const uint32_t *steps = player->loaded->records.steps, *step = steps + player->next_step;
    const uint32_t *end = steps + player_next_event_step(player);
    bool prefetches =
        player->loaded->records.edge_count > MANY_EDGES && end - step > 2 * (ptrdiff_t)PREFETCH_STEPS;
    const uint32_t *prefetch_end = prefetches ? end - 2 * (ptrdiff_t)PREFETCH_STEPS : step;
    const uint64_t *values = player->values;
    uint64_t left = end_position - player->instr;
    struct gate_table *tables = hierarchy->core->gates;
    prober->fall_back = fall_back;
    register uint64_t now __asm__("r12") = hierarchy->clock;
    register uint64_t space __asm__("r13") = prober->space;
    register uint64_t field __asm__("r14") = BUCKET_BITS << 8 | USUAL_LINE_SHIFT;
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
            : "D"(player->registers), "S"(own), "c"(prober->cells), "b"(tables), "r"(space), "r"(field)
            : "rdx", "r8", "r9", "r10", "r11", "r15", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6",
              "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "cc", "memory");
    }
    hierarchy->clock = now;
    player->instr = end_position - left;
    player->values = values;
    player->next_step = (uint32_t)(step - steps);
}
#else
#define run_routines(prober, player, end_position) g_assert_not_reached()
#endif

/* How many more elements lie within the line of this one. */
static uint64_t elements_in_line(uint64_t address, const struct expansion *expansion)
{
    const uint64_t line_bytes = 1 << USUAL_LINE_SHIFT, offset = address % line_bytes;
    if (offset + expansion->size > line_bytes)
        return 0;
    return (expansion->stride == expansion->size ? line_bytes - offset - expansion->size : offset) /
           expansion->size;
}

/* Between two elements of a string. If the next is a plain hit, then so are all that stay in its lines. */
WITH_EXTENSIONS static void pass_elements(struct prober *prober, struct expansion *expansion)
{
    const uint8_t kinds[2] = {expansion->op->kind, expansion->op->second_kind};
    size_t operands = kinds[1] == ACCESS_FETCH ? 1 : 2;
    uint64_t count = expansion->left / operands;
    for (size_t i = 0; count && i < operands; i++) {
        bool hits = gate_hit(prober->quick->sides[SIDE_DATA].gates, expansion->address[i] ^ prober->space,
                             expansion->size, kinds[i], ++prober->quick->hierarchy->clock);
        count = hits ? MIN(count, 1 + elements_in_line(expansion->address[i], expansion)) : 0;
    }
    for (size_t i = 0; i < operands; i++) {
        expansion->address[i] += count * expansion->stride;
        prober->counts[kinds[i]] += count;
    }
    expansion->left -= count * operands;
}

/* Plays the current record's instructions from `index` up to `end`, operation by operation. */
WITH_EXTENSIONS static void play_record(struct prober *prober, struct player *player, unsigned index,
                                        unsigned end)
{
    struct quick *quick = prober->quick;
    const struct block *block = player->edge->block;
    uint64_t space = prober->space, fetched_line = UINT64_MAX;
    bool has_variants = player->edge->traits & TRAIT_VARIANTS;
    struct expansion expansion = {0};
    for (bool goes_on = true; goes_on;) {
        struct access access = {0};
        goes_on = player_next_access(player, end, &expansion, &access);
        for (unsigned reach = goes_on ? expansion.op->instruction + 1U : end; index < reach; index++) {
            uint64_t pc = instruction_pc(block, index);
            uint8_t length = block->instructions[index].length;
            uint64_t line = (pc + length - 1) >> USUAL_LINE_SHIFT;
            if (line != fetched_line || pc >> USUAL_LINE_SHIFT != line)
                play_access(quick, pc ^ space, length, ACCESS_FETCH);
            fetched_line = line;
        }
        if (goes_on && (access.kind != ACCESS_PREFETCH || quick->hierarchy->job.config.software_prefetch))
            play_access(quick, access.address ^ space, access.size,
                        has_variants ? access_variant_of(block, expansion.op->instruction, access.kind)
                                     : access.kind);
        if (access.kind == ACCESS_FLUSH)
            fetched_line = UINT64_MAX;
        prober->counts[access.kind] += goes_on;
        if (expansion.left && expansion.op->code == OP_STRING && !expansion.second && !has_variants)
            pass_elements(prober, &expansion);
    }
    if (end == player->edge->instruction_count)
        player_finish_record(player);
}

void probes_play(struct quick *quick, uint64_t instr, uint64_t count, uint64_t references[DEMAND_KINDS])
{
    struct hierarchy *hierarchy = quick->hierarchy;
    struct player *player = hierarchy->batch->playback->player;
    struct prober prober;
    prober.quick = quick;
    prober.space = batch_space_bits(hierarchy->batch);
    memset(prober.counts, 0, sizeof prober.counts);
    uint64_t position = instr - player->loaded->chunk.first_instruction, end = position + count;
    while (position < end) {
        if (!player->edge) {
            player_leave_record(player);
            run_routines(&prober, player, end);
            position = player->instr;
            if (position == end || !player_next_record(player))
                break;
        }
        uint64_t start = player->instr, stop = MIN(end, start + player->edge->instruction_count);
        play_record(&prober, player, (unsigned)(position - start), (unsigned)(stop - start));
        position = stop;
    }
    references[ACCESS_FETCH] += count;
    references[ACCESS_READ] += prober.counts[ACCESS_READ];
    references[ACCESS_WRITE] += prober.counts[ACCESS_WRITE];
    if (!hierarchy->job.config.software_prefetch)
        hierarchy_totals(hierarchy, hierarchy->row)->ignored_prefetches += prober.counts[ACCESS_PREFETCH];
}
