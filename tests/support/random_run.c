#include "random_run.h"

#include "trace/codec/line_codec.h"
#include "trace/codec/summary_codec.h"

#include "arch/arch.h"
#include "model/event_kinds.h"
#include "model/recipe.h"
#include "trace/codec/event_codec.h"

enum { MAX_INSTRUCTIONS = 24, MAX_OPS = 160 };

/* Each random block loads these only to use them at once, so their values can be made to fit the use. */
enum { REGISTER_DISTANCE = REGISTER_COUNT - 1, REGISTER_TICKS = REGISTER_COUNT - 2 };

struct runner {
    struct random_run *run;
    GRand *random;
    bool has_windows;
    uint32_t thread;
    uint64_t instr[RUN_MAX_THREADS];
    uint64_t ticks, pointer;
    uint64_t registers[REGISTER_COUNT];
};

static unsigned below(GRand *random, unsigned limit)
{
    return (unsigned)g_rand_int_range(random, 0, (gint32)limit);
}

static uint64_t of_any_width(GRand *random)
{
    uint64_t bits = (uint64_t)g_rand_int(random) << 32;
    bits |= g_rand_int(random);
    bits >>= below(random, 64);
    return below(random, 2) ? bits : 0 - bits;
}

static uint8_t any_register(GRand *random, bool to_write)
{
    static const uint8_t choices[] = {REGISTER_RAX, REGISTER_RBX, REGISTER_RSP,  REGISTER_R15, REGISTER_TEMP,
                                      REGISTER_FS,  REGISTER_PC,  REGISTER_ZERO, REGISTER_ZERO};
    return choices[below(random, G_N_ELEMENTS(choices) - (to_write ? 3 : 0))];
}

static struct op random_op(GRand *random, enum op_code code)
{
    struct op op = {.code = (uint8_t)code, .target = REGISTER_ZERO, .base = any_register(random, false)};
    op.index = any_register(random, false);
    op.shift = (uint8_t)(below(random, 2) ? 0 : below(random, 64));
    op.constant = below(random, 2) ? 0 : (int64_t)of_any_width(random);
    op.size = (uint16_t)(1U << below(random, 3));
    if (op_writes_register(&op)) {
        op.target = any_register(random, true);
        op.narrow = below(random, 4) == 0;
    } else if (op_makes_accesses(&op)) {
        op.kind = (uint8_t)(ACCESS_READ + below(random, ACCESS_KINDS - 1));
    }
    if (op_varies(&op))
        op.target = REGISTER_DISTANCE;
    if (code == OP_STRING)
        op.second_kind = (uint8_t)below(random, ACCESS_WRITE + 1);
    if (code == OP_MASKED) {
        op.first_lane = (uint8_t)below(random, 64);
        op.lane_count = (uint8_t)(1 + below(random, 64U - op.first_lane));
    }
    if (code == OP_XSTATE)
        op.target = any_register(random, false);
    if (code == OP_STAMP) {
        op.base = REGISTER_TICKS;
        op.kind = (uint8_t)below(random, 2);
    }
    if (code == OP_ATOMIC)
        op.kind = (uint8_t)below(random, ATOMIC_FORMS);
    return op;
}

static uint16_t random_recipe(GRand *random, unsigned instruction_count, struct op *ops)
{
    static const enum op_code common[] = {OP_LOAD, OP_ADD, OP_ACCESS, OP_ACCESS};
    uint16_t count = 0;
    for (unsigned at = below(random, 2), loads = 0; at < instruction_count && count < MAX_OPS - 1;) {
        enum op_code code =
            below(random, 5) ? common[below(random, 4)] : (enum op_code)below(random, OP_CHECK);
        struct op op = random_op(random, code);
        bool needs_load = op_varies(&op) || code == OP_STAMP;
        loads += needs_load || code == OP_LOAD;
        if (loads > BLOCK_MAX_VALUES)
            break;
        if (needs_load) {
            ops[count] = (struct op)LOAD((uint8_t)at, RAX);
            ops[count++].target = code == OP_STAMP ? REGISTER_TICKS : REGISTER_DISTANCE;
        }
        op.instruction = (uint8_t)at;
        ops[count++] = op;
        at += below(random, 30) ? below(random, 2) : 9;
    }
    return count;
}

static void add_random_block(struct sample *sample, GRand *random)
{
    struct instruction instructions[MAX_INSTRUCTIONS];
    struct block_exit exits[BLOCK_MAX_EXITS];
    struct op ops[MAX_OPS];
    uint8_t code[MAX_INSTRUCTIONS * INSTRUCTION_MAX_BYTES];
    struct block block = {.module = below(random, 4) ? 0 : NO_MODULE, .pc = of_any_width(random)};
    block.instruction_count = (uint16_t)(1 + below(random, MAX_INSTRUCTIONS));
    int32_t offset = 0;
    for (unsigned i = 0; i < block.instruction_count; i++) {
        uint8_t length = (uint8_t)(1 + below(random, INSTRUCTION_MAX_BYTES));
        instructions[i] =
            (struct instruction){offset, block.code_bytes, length, (uint8_t)below(random, TRANSFER_KINDS)};
        offset = below(random, 8) ? offset + length : g_rand_int_range(random, -(1 << 30), 1 << 30);
        while (length--)
            code[block.code_bytes++] = (uint8_t)below(random, 256);
        if (i + 1 == block.instruction_count || (block.exit_count < BLOCK_MAX_EXITS - 1 && !below(random, 3)))
            exits[block.exit_count++] = (struct block_exit){(uint8_t)(i + 1), below(random, 2)};
    }
    block.op_count = random_recipe(random, block.instruction_count, ops);
    block.instructions = sample_keep(sample, instructions, block.instruction_count * sizeof *instructions);
    block.exits = sample_keep(sample, exits, block.exit_count * sizeof *exits);
    block.ops = sample_keep(sample, ops, block.op_count * sizeof *ops);
    block.code = sample_keep(sample, code, block.code_bytes);
    sample_add_block(sample, &block);
}

void random_blocks_add(struct sample *sample, GRand *random, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if (sample->blocks->len == 0 || below(random, 5)) {
            add_random_block(sample, random);
            continue;
        }
        struct block moved = *(const struct block *)sample->blocks->pdata[below(random, sample->blocks->len)];
        uint64_t distance = of_any_width(random);
        moved.pc += distance;
        moved.bias += distance;
        sample_add_block(sample, &moved);
    }
}

/* Sites differ in habit, so that columns of every form turn up. */
static uint64_t random_value(struct runner *runner, const struct op *load, unsigned habit)
{
    if (load->target == REGISTER_DISTANCE)
        return (uint64_t)g_rand_int_range(runner->random, -20, 20);
    if (load->target == REGISTER_TICKS)
        return below(runner->random, 4) ? runner->ticks += below(runner->random, 50) : 0;
    switch (habit % 5) {
    case 0:
        return habit;
    case 1:
        return runner->pointer += 64;
    case 2:
        return runner->pointer;
    case 3:
        return UINT64_C(0x7f0000000000) + below(runner->random, 4) * 4096;
    default:
        return of_any_width(runner->random);
    }
}

static void expect_accesses(struct runner *runner, const struct op *op, struct expected_row row)
{
    struct expansion expansion;
    arch_start_expansion(&arch_x86_64, &expansion, op, runner->registers, &sample_xstate);
    for (struct access access; expansion_next(&expansion, &access);) {
        row = (struct expected_row){row.instr, access.address, row.pc, access.size, access.kind};
        g_array_append_val(runner->run->rows[runner->thread], row);
    }
}

static struct stretch *last_stretch(const struct runner *runner)
{
    GArray *stretches = runner->run->stretches[runner->thread];
    return stretches->len ? &g_array_index(stretches, struct stretch, stretches->len - 1) : NULL;
}

static void run_block(struct runner *runner, uint32_t log_id)
{
    const struct block *block = sample_lookup(runner->run->sample, log_id);
    unsigned exit =
        below(runner->random, 2) ? log_id % block->exit_count : below(runner->random, block->exit_count);
    struct step step = {block, block->exits[exit].instruction_count, block->exits[exit].taken};
    if (below(runner->random, 40) == 0) {
        exit = LOG_EXIT_CUT;
        unsigned count = 1 + below(runner->random, block->instruction_count);
        step = (struct step){block, count,
                             count < block->instruction_count && block_transfers(block, count - 1)};
    }
    g_array_append_val(runner->run->steps[runner->thread], step);
    if (runner->has_windows)
        last_stretch(runner)->instructions += step.instruction_count;

    uint64_t values[BLOCK_MAX_VALUES + 1];
    uint32_t count = 0;
    runner->registers[REGISTER_PC] = block->pc;
    for (unsigned i = 0, next_op = 0; i < step.instruction_count; i++) {
        uint64_t pc = instruction_pc(block, i);
        struct expected_row fetch = {runner->instr[runner->thread]++, pc, pc, block->instructions[i].length,
                                     ACCESS_FETCH};
        g_array_append_val(runner->run->rows[runner->thread], fetch);
        for (; next_op < block->op_count && block->ops[next_op].instruction == i; next_op++) {
            const struct op *op = &block->ops[next_op];
            const uint64_t *value = &values[count];
            if (op->code == OP_LOAD)
                values[count++] = random_value(runner, op, log_id + next_op);
            op_run(op, runner->registers, &value);
            if (op_makes_accesses(op))
                expect_accesses(runner, op, fetch);
        }
    }
    if (exit == LOG_EXIT_CUT)
        values[count++] = step.instruction_count;
    sample_log(runner->run->sample, log_block_header(log_id, exit, count), values, count);
}

static void log_event(struct runner *runner, struct event event)
{
    event.instr = runner->instr[runner->thread];
    runner->ticks += below(runner->random, 5000);
    if (event.type <= EVENT_SIGNAL_RETURN || below(runner->random, 2))
        event.ticks = runner->ticks - (below(runner->random, 20) ? 0 : 300); /* Counters can disagree. */
    uint64_t values[EVENT_MAX_VALUES] = {event.ticks};
    memcpy(values + 1, event_fields(&event), event.value_count * sizeof *values);
    event_apply(&event, runner->registers);
    if (event.type != EVENT_VOID)
        g_array_append_val(runner->run->events[runner->thread], event);
    sample_log_event(runner->run->sample, event.type, values, event.value_count + 1);
}

static void run_event(struct runner *runner, uint32_t type)
{
    struct event event = {.type = type};
    event.value_count = type == EVENT_STATE ? 3 : below(runner->random, EVENT_MAX_VALUES);
    for (uint32_t i = 0; i < event.value_count; i++)
        event.raw[i] = of_any_width(runner->random);
    if (type >= EVENT_WATCH && type <= EVENT_RETURN)
        event.watch.site %= RUN_SITES;
    if (type == EVENT_ALLOCATE)
        event.allocation.allocator %= ALLOCATORS;
    if (type == EVENT_TIME)
        event.time.after_preemption %= 2;
    if (type == EVENT_FRAMES)
        event.frames.depth = 0;
    log_event(runner, event);
}

static void state_window(struct runner *runner)
{
    const struct stretch *stretch = last_stretch(runner);
    uint64_t phase = stretch->warmup ? PHASE_WARMUP : PHASE_RUN;
    log_event(runner, (struct event){EVENT_WINDOW, 2, .window = {stretch->window, phase}});
}

static void start_stretch(struct runner *runner)
{
    const struct stretch *last = last_stretch(runner);
    struct stretch next = {.first_instruction = runner->instr[runner->thread]};
    if (last && last->warmup) {
        next.window = last->window;
    } else {
        if (last)
            log_event(runner, (struct event){EVENT_WINDOW, 2, .window = {last->window, PHASE_GAP}});
        next.window = (last ? last->window + 1 : 0) + below(runner->random, 2);
        next.warmup = below(runner->random, 2);
    }
    g_array_append_val(runner->run->stretches[runner->thread], next);
    state_window(runner);
}

static void run_any_event(struct runner *runner)
{
    uint32_t type = below(runner->random, 20) ? 1 + below(runner->random, EVENT_SYNC_RETURN + 1) : EVENT_VOID;
    if (type != EVENT_WINDOW)
        run_event(runner, type);
    else if (runner->has_windows)
        start_stretch(runner);
}

static void run_chunk(struct runner *runner, unsigned record_count)
{
    unsigned block_count = runner->run->sample->blocks->len, block = 0;
    memset(runner->registers, 0, sizeof runner->registers);
    run_event(runner, EVENT_STATE);
    if (last_stretch(runner))
        state_window(runner);
    else if (runner->has_windows)
        start_stretch(runner);
    for (unsigned i = 0; i < record_count; i++) {
        block = below(runner->random, 3) ? (block + 1) % block_count : below(runner->random, block_count);
        if (below(runner->random, 25))
            run_block(runner, LOG_FIRST_BLOCK + block);
        else
            run_any_event(runner);
    }
    if (below(runner->random, 4))
        run_event(runner, EVENT_TIME);
    bool possible = sample_end_chunk(runner->run->sample, runner->thread);
    g_assert(possible);
}

static void add_summaries(struct writer *writer)
{
    struct summary_scope scopes[] = {{"main", "/a.c", 0x1000, NO_SCOPE}, {"grab", "/a.c", 0x1004, 0}};
    struct summary_span spans[] = {{0x1000, 0x1004, 0}, {0x1004, 0x100a, 1}};
    struct summary_call call = {0x1008, 0x2000, 1, .returns_result = true, .arguments = {2}};
    struct function_summary function = {0x1000, 0x1010, true, true, 2, 2, 1, scopes, spans, &call};
    g_autoptr(GPtrArray) functions = g_ptr_array_new();
    g_autoptr(GArray) locals = g_array_new(false, false, sizeof(struct symbol));
    g_ptr_array_add(functions, &function);
    g_array_append_vals(locals, &(struct symbol){.address = (uint64_t)-8, .size = 8, .name = "own"}, 1);
    writer_add_summaries(writer, 0, &(struct summary_batch){functions, locals});
}

/* The renaming is of a block that no run has, so the expected rows hold. Damage may turn it into another. */
static void add_generated_function(struct writer *writer)
{
    struct buffer lines = {0};
    struct generated_line last = {0};
    line_encode(&lines, &last, (struct generated_line){0, 3, "/a.js"});
    line_encode(&lines, &last, (struct generated_line){8, 4, "/a.js"});
    uint32_t module = writer_add_module(writer, &(struct module){.path = "/tmp/jit-1.dump",
                                                                 .start = 0x20000,
                                                                 .end = 0x20010,
                                                                 .is_generated = true,
                                                                 .lines = lines.bytes,
                                                                 .line_bytes = lines.size});
    buffer_free(&lines);
    writer_add_symbols(writer, module, &(struct symbol){0x20000, 16, "JS:f", true, false}, 1);
    writer_add_mapping(writer, &(struct mapping){.module = module, .ticks = 9, .loaded = true});
    writer_add_renamings(writer, &(struct block_renaming){1 << 20, module}, 1);
}

void random_run_make(struct random_run *run, const struct run_shape *shape)
{
    run->sample = sample_new_with(shape->compression, shape->threads, shape->has_windows);
    for (unsigned i = 0; i < RUN_MAX_THREADS; i++) {
        run->rows[i] = g_array_new(FALSE, FALSE, sizeof(struct expected_row));
        run->steps[i] = g_array_new(FALSE, FALSE, sizeof(struct step));
        run->events[i] = g_array_new(FALSE, FALSE, sizeof(struct event));
        run->stretches[i] = g_array_new(FALSE, FALSE, sizeof(struct stretch));
    }
    struct runner runner = {.run = run,
                            .random = g_rand_new_with_seed(shape->seed),
                            .ticks = 1000,
                            .has_windows = shape->has_windows};
    struct writer *writer = run->sample->writer;
    writer_add_mapping(writer, &(struct mapping){.bias = 0x5000, .ticks = 7, .loaded = true});
    writer_add_symbols(
        writer, 0, (struct symbol[]){{0x1000, 16, "main", true, false}, {0x8000, 4, "total", false, false}},
        2);
    add_summaries(writer);
    add_generated_function(writer);
    for (unsigned i = 0; i < RUN_SITES; i++)
        writer_add_site(writer, &(struct site){SITE_PROBE, "main:rdi", i ? 0 : NO_MODULE, 0x1000 + i, i + 1});
    for (unsigned i = 0; i < shape->chunks; i++) {
        random_blocks_add(run->sample, runner.random, 1 + shape->blocks / shape->chunks);
        run->sample->hurries = shape->hurried_chunks >> i % 32 & 1;
        runner.thread = below(runner.random, shape->threads);
        run_chunk(&runner, below(runner.random, 8) ? below(runner.random, shape->records) : 0);
    }
    writer_add_note(writer, 0, runner.ticks, "a note");
    writer_end_thread(writer, 0, runner.ticks);
    writer_end_image(writer, 0, &(struct image_end){ENDING_EXIT, 3, runner.ticks});
    g_rand_free(runner.random);
    sample_finish(run->sample);
}

void random_run_free(struct random_run *run)
{
    sample_free(run->sample);
    for (unsigned i = 0; i < RUN_MAX_THREADS; i++) {
        g_array_unref(run->rows[i]);
        g_array_unref(run->steps[i]);
        g_array_unref(run->events[i]);
        g_array_unref(run->stretches[i]);
    }
}
