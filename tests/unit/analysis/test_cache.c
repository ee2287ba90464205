/* Cases of the cache model that were worked out by hand. Each is played with the short cuts and without.
 *
 * A script's words are accesses: [THREAD:]KIND LINE [+OFFSET] [/SIZE] [@PC]. KIND is r, w, i (a fetch), p
 * (prefetcht0), f (clflush), l (a locked read), s (a streaming write), d (a direct one), t (prefetcht1), T
 * (prefetcht2), n (prefetchnta), o (prefetchw), O (prefetchwt1), b (clwb) or e (cldemote). LINE counts 64
 * bytes, and ~ before a word makes it warm-up. Threads from 10 on are of a second process. The outcome has a
 * letter for each: 1, 2 or L for the level that hit, m for memory, and - for what is not counted. */
#include "unit.h"

#include "analysis/cache/cache.h"
#include "arch/access_variant.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define L1I(...) [LEVEL_L1I] = {__VA_ARGS__}
#define L1D(...) [LEVEL_L1D] = {__VA_ARGS__}
#define L2(...) [LEVEL_L2] = {__VA_ARGS__}
#define LLC(...) [LEVEL_LLC] = {__VA_ARGS__}
#define SET(ways) ways, ways, .line_bytes = 64 /* One set. */
#define SETS(sets, ways) (sets) * (ways), ways, .line_bytes = 64

#define AT(member) offsetof(struct cache_result, member)
#define OF(level, member) AT(levels[LEVEL_##level].member)
#define PART(part, member) AT(totals.parts[PART_##part].member)

static const struct cache_case {
    const char *name;
    struct level_config levels[LEVELS];
    const char *script, *outcome;
    struct {
        size_t offset;
        uint64_t count;
    } counts[8];
} cases[] = {
    // clang-format off
    {"lru", {L1D(SET(4))}, "r0 r1 r2 r3 r0 r4 r0 r2 r3 r1", "mmmm1m111m", {{OF(L1D, fills), 6}}},
    {"fifo ignores hits", {L1D(SET(4), .replacement = REPLACE_FIFO)},
     "r0 r1 r2 r3 r0 r4 r1 r0 r2 r1", "mmmm1m1m1m", {{0}}},
    /* After 0 the root points right, and that node at 2. After 4 the root points left, at 1. */
    {"plru", {L1D(SET(4), .replacement = REPLACE_PLRU)},
     "r0 r1 r2 r3 r0 r4 r1 r3 r0 r2 r3 r4", "mmmm1m111m1m", {{0}}},
    /* The tree is ((0 1) 2): 3 takes the way of 2, though 1 is older, and 2 takes that of 1. */
    {"plru of three ways", {L1D(SET(3), .replacement = REPLACE_PLRU)},
     "r0 r1 r2 r0 r3 r2 r0 r3 r1", "mmm1mm11m", {{0}}},
    /* The two that hit predict 0, and outlive a scan that LRU would lose them to. */
    {"srrip resists a scan", {L1D(SET(4), .replacement = REPLACE_SRRIP)},
     "r0 r1 r0 r1 r2 r3 r4 r5 r6 r7 r0 r1", "mm11mmmmmm11", {{0}}},
    {"srrip ages", {L1D(SET(2), .replacement = REPLACE_SRRIP)}, "r0 r0 r1 r2 r3 r4 r3 r0", "m1mmmm1m", {{0}}},
    {"random fills empty ways first", {L1D(SET(4), .replacement = REPLACE_RANDOM)},
     "r0 r1 r2 r3 r0 r1 r2 r3 r4 r4", "mmmm1111m1", {{0}}},
    {"three sets", {L1D(SETS(3, 1))}, "r0 r1 r2 r0 r3 r1 r2 r0", "mmm1m11m", {{0}}},
    {"a straddle touches both lines and counts once", {L1D(SET(4)), LLC(SET(8))},
     "r0+60/8 r0 r1 r1+60/8 r2 r0+57/8", "m11m11", {{OF(L1D, fills), 3}, {OF(LLC, accesses[ACCESS_READ]), 2}}},
    {"fetches have their own first level", {L1I(SET(1)), L1D(SET(1)), L2(SET(4))},
     "i0 r0 i0 i0+62/4 i1 i0", "m21m12", {{OF(L2, misses[ACCESS_FETCH]), 2}}},
    {"three levels", {L1D(SET(1)), L2(SET(2)), LLC(SET(4))}, "r0 r0 r1 r0 r2 r1", "m1m2mL", {{0}}},
    {"longer lines below", {L1D(SET(1)), LLC(2, 2, .line_bytes = 128)}, "r0 r1 r2 r3 r0", "mLmLL", {{0}}},
    {"shorter lines below", {L1D(1, 1, .line_bytes = 128), LLC(SET(4))},
     "w0 r1 r2 r1", "m1mL", {{OF(LLC, fills), 4}, {OF(L1D, writebacks), 1}}},

    {"write-back", {L1D(SET(1)), LLC(SET(2))}, "w0 w0 r1 r2 r3", "m1mmm",
     {{OF(L1D, writebacks), 1}, {OF(LLC, writebacks), 1}, {OF(LLC, accesses[ACCESS_WRITE]), 1},
      {AT(totals.memory_reads), 4}, {AT(totals.memory_writes), 1}}},
    {"a write-back passes a level that lacks its line", {L1D(SET(2)), LLC(SET(1))}, "w0 r1 r2 r2", "mmm1",
     {{OF(LLC, writebacks), 1}, {OF(LLC, fills), 3}, {AT(totals.memory_writes), 1}}},
    {"write-through", {L1D(SET(1), .write_policy = WRITE_THROUGH), LLC(SET(2))}, "w0 w0 w0 r0 r1 r2", "m111mm",
     {{OF(L1D, writebacks), 0}, {OF(LLC, accesses[ACCESS_WRITE]), 3}, {OF(LLC, writebacks), 1}}},
    {"write-through to memory", {L1D(SET(1), .write_policy = WRITE_THROUGH)}, "w0 w0 w0", "m11",
     {{AT(totals.memory_reads), 1}, {AT(totals.memory_writes), 3}}},
    {"no write-allocate", {L1D(SET(1), .no_write_allocate = true), LLC(SET(4))}, "r0 w1 w1 r0 r1 w1", "mmL1L1",
     {{OF(L1D, fills), 2}}},

    {"non-inclusive", {L1D(SET(2)), LLC(SET(2))}, "r0 r1 r0 r2 r0", "mm1m1", {{0}}},
    {"inclusive", {L1D(SET(2)), LLC(SET(2), .inclusion = INCLUSIVE)}, "w0 r1 r0 r2 r0", "mm1mm",
     {{OF(L1D, writebacks), 1}, {OF(LLC, writebacks), 1}, {AT(totals.memory_writes), 1}}},
    {"inclusive of every core", {L1I(SET(2)), L1D(SET(2)), LLC(SET(2), .inclusion = INCLUSIVE)},
     "0:i0 1:r1 1:r2 0:i0", "mmmm", {{0}}},
    {"exclusive adds the sizes", {L1D(SET(2)), LLC(SET(2), .inclusion = EXCLUSIVE)},
     "r0 r1 r2 r3 r0 r1 r2 r3 r4 r0", "mmmmLLLLmm", {{0}}},
    {"exclusive keeps a line dirty", {L1D(SET(1)), L2(SET(1), .inclusion = EXCLUSIVE)}, "w0 r1 r0 r2 r3", "mm2mm",
     {{OF(L1D, writebacks), 2}, {OF(L2, writebacks), 1}, {AT(totals.memory_writes), 1}}},

    {"next line", {L1D(SET(8), .prefetcher = PREFETCH_NEXT_LINE)}, "r0 r1 r1 r2 r3 r9 r4", "m1111m1",
     {{OF(L1D, prefetches), 6}, {OF(L1D, useful_prefetches), 4}, {AT(totals.memory_reads), 8}}},
    {"next two lines", {L1D(SET(8), .prefetcher = PREFETCH_NEXT_LINE, .prefetch_degree = 2)},
     "r0 r2 r4 r7", "m11m", {{OF(L1D, prefetches), 8}}},
    {"next line in the second level", {L1D(SET(8)), L2(SET(8), .prefetcher = PREFETCH_NEXT_LINE)},
     "r0 r1 r2", "m22", {{OF(L2, prefetches), 3}}},
    {"stride", {L1D(SET(16), .prefetcher = PREFETCH_STRIDE)}, "r0 r3 r6 r9 w9 r12 r16 r20 r24", "mmm111mm1",
     {{OF(L1D, prefetches), 5}, {OF(L1D, useful_prefetches), 3}}},
    {"a stride for each instruction", {L1D(SET(16), .prefetcher = PREFETCH_STRIDE)},
     "r0@1 r90@2 r2@1 r85@2 r4@1 r80@2 r6@1 r75@2", "mmmmmm11", {{0}}},
    {"a short stride reaches the next line", {L1D(SET(4), .prefetcher = PREFETCH_STRIDE)},
     "r0 r0+8 r0+16 r1", "m111", {{0}}},
    {"each prefetch has its level", {L1D(SET(8)), L2(SET(8)), LLC(SET(8))}, "p0 t1 T2 o3 O4 r0 r1 r2 r3 r4", "-----12L12",
     {{OF(L1D, prefetches), 2}, {OF(L2, useful_prefetches), 2}, {OF(LLC, useful_prefetches), 1},
      {AT(totals.memory_reads), 5}}},
    {"a prefetch moves no line down", {L1D(SET(2)), LLC(SET(1))}, "r0 r1 T0 r2 r0", "mm-m1", {{OF(LLC, prefetches), 0}}},
    {"a non-temporal prefetch leaves no copy below", {L1D(SET(1)), L2(SET(4)), LLC(SET(4))}, "n0 r0 r1 r0", "-1mm", {{0}}},
    {"unless that is inclusive", {L1D(SET(1)), L2(SET(4)), LLC(SET(4), .inclusion = INCLUSIVE)}, "n0 r1 r0", "-mL", {{0}}},
    {"prefetchw takes ownership", {L1D(SET(2)), LLC(SET(4))}, "0:r0 1:o0 1:w0 0:r1 1:p1 1:w1 0:r2 1:o2 0:r2", "m-1m-1m-L",
     {{OF(L1D, upgrades), 1}, {OF(L1D, invalidations), 3}}},
    {"a prefetch loads the TLB", {L1D(SET(2)), [LEVEL_DTLB] = {1, 1, .line_bytes = 4096}}, "p0 r1", "-m",
     {{OF(DTLB, misses[ACCESS_READ]), 0}, {OF(DTLB, accesses[ACCESS_READ]), 1}}},
    {"an atomic asks once", {L1D(SET(2)), LLC(SET(4))}, "0:w0 1:l0 1:w0 0:r0 0:w0", "mL1L1",
     {{OF(L1D, upgrades), 1}, {OF(L1D, invalidations), 2}}},
    {"streaming writes load nothing", {L1D(SET(1)), LLC(SET(1))}, "r9 s0/32 s1/32 s0+32/32 s1+32/32 r9 r0", "m11111m",
     {{AT(totals.memory_reads), 2}, {AT(totals.memory_writes), 2}, {AT(totals.non_temporal_writes), 4}}},
    {"they empty every cache", {L1D(SET(2)), L2(SET(2)), LLC(SET(2))}, "0:w0 1:s0 0:r0 0:s0+8 0:r0", "m1m1m",
     {{AT(totals.memory_writes), 3}, {OF(L1D, invalidations), 1}}},
    {"they are combined a byte once", {L1D(SET(1))}, "s0 s0 s0+60/8 d2 d2+4", "11111", {{AT(totals.memory_writes), 5}}},
    {"in ten buffers", {L1D(SET(1))}, "s0 s1 s2 s3 s4 s5 s6 s7 s8 s9 s0+4 s10 s0+8", "1111111111111",
     {{AT(totals.memory_writes), 12}}},
    {"clwb keeps the line", {L1D(SET(2)), LLC(SET(2))}, "0:w0 1:b0 0:r0 0:b0 0:w0 0:b0", "m-1-1-",
     {{AT(totals.memory_writes), 2}}},
    {"cldemote moves it to the last level", {L1D(SET(2)), L2(SET(2)), LLC(SET(1))}, "w0 r1 e0 e5 r0", "mm--L",
     {{AT(totals.memory_reads), 2}, {AT(totals.memory_writes), 0}}},
    {"a flush empties every cache", {L1D(SET(2)), LLC(SET(2))}, "0:w0 1:f0 0:r0", "m-m",
     {{AT(totals.memory_writes), 1}}},

    {"readers share", {L1D(SET(2)), LLC(SET(4))}, "0:r0 1:r0 0:r0 1:r0", "mL11", {{OF(L1D, invalidations), 0}}},
    {"exclusive becomes modified silently", {L1D(SET(2)), LLC(SET(4))}, "1:r1 0:r0 0:w0", "mm1",
     {{OF(L1D, upgrades), 0}}},
    {"a shared line is upgraded", {L1D(SET(2)), LLC(SET(4))}, "0:r0 1:r0 0:w0 0:w0 1:r0 0:r0 0:w0", "mL11L11",
     {{OF(L1D, upgrades), 2}, {OF(L1D, invalidations), 2}, {OF(L1D, writebacks), 1}}},
    {"writers take turns", {L1D(SET(2)), L2(SET(4)), LLC(SET(4))}, "0:w0 1:w0+8 0:w0 1:w0+8", "mLLL",
     {{OF(L1D, invalidations), 3}, {OF(L2, invalidations), 3}, {OF(L2, writebacks), 3}, {OF(L1D, upgrades), 0}}},
    {"the second level remembers sharing", {L1D(SET(1)), L2(SET(4)), LLC(SET(4))},
     "0:r0 1:r0 0:r1 0:r0 0:w0 1:r0", "mLm21L", {{OF(L1D, upgrades), 1}}},
    {"a write reaches other cores' code", {L1I(SET(1)), L1D(SET(1)), LLC(SET(4))}, "0:i0 1:w0 0:i0", "mLL", {{0}}},
    {"the third thread shares the first core", {L1D(SET(2)), LLC(SET(4))}, "0:w0 1:r1 2:w0 0:r0", "mm11", {{0}}},
    {"processes are apart", {L1D(SET(2)), LLC(SET(4))}, "0:r0 10:w0 0:r0 11:r0", "mm1L", {{0}}},
    {"warm-up", {L1D(SET(1))}, "~r0 r0 ~w1 ~w2 r3", "-1--m",
     {{OF(L1D, accesses[ACCESS_READ]), 2}, {OF(L1D, writebacks), 1}, {OF(L1D, fills), 1}}},

    {"classes", {L1D(SETS(2, 1))}, "r0 r2 r0 r1 r3 r2 1:w2 r2", "mmmmmmmm",
     {{OF(L1D, classes[MISS_COLD]), 5}, {OF(L1D, classes[MISS_CONFLICT]), 1},
      {OF(L1D, classes[MISS_CAPACITY]), 1}, {OF(L1D, classes[MISS_COHERENCE]), 1}}},
    {"TLBs", {L1D(SET(8)), [LEVEL_DTLB] = {1, 1, .line_bytes = 4096}, [LEVEL_STLB] = {2, 2, .line_bytes = 4096}},
     "r0 r63 w64 r0 r128 r64 r127+60/8", "mmm1m1m",
     {{OF(DTLB, misses[ACCESS_READ]), 5}, {OF(DTLB, misses[ACCESS_WRITE]), 1}, {OF(STLB, misses[ACCESS_READ]), 3},
      {OF(STLB, accesses[ACCESS_READ]), 5}}},

    {"hybrid lru", {LLC(SET(3), .nvm_ways = 2)}, "r0 w1 w1 w1 r1 r2 r3", "mmLLLmm",
     {{PART(SRAM, writes), 2}, {PART(NVM, writes), 5}, {PART(NVM, reads), 1}, {PART(SRAM, migrations), 0}}},
    {"write-aware placement", {LLC(SET(3), .nvm_ways = 2, .placement = PLACE_WRITE_AWARE)},
     "r0 w1 r2 w3 r0 r2 r1", "mmmmLLm",
     {{PART(SRAM, fills), 2}, {PART(SRAM, writes), 4}, {PART(SRAM, reads), 1}, {PART(NVM, fills), 3},
      {PART(NVM, reads), 2}}},
    {"the second write swaps a line into SRAM", {LLC(SET(2), .nvm_ways = 1, .placement = PLACE_WRITE_AWARE)},
     "w1 r0 w0 w0 w0 r1", "mmLLLL",
     {{PART(SRAM, migrations), 1}, {PART(NVM, migrations), 1}, {PART(SRAM, writes), 5}, {PART(NVM, writes), 3},
      {PART(SRAM, reads), 1}, {PART(NVM, reads), 2}}},
    /* Line 0 teaches that what instruction 1 reads gets written; lines 2 and 3 teach otherwise. */
    {"predicted placement", {LLC(SET(2), .nvm_ways = 1, .placement = PLACE_PREDICTED)},
     "r0@1 w0@9 r1@2 r2@1 r3@1 r4@1 r3@1 r1@2", "mLmmmmLm",
     {{PART(SRAM, fills), 2}, {PART(NVM, fills), 4}, {PART(SRAM, reads), 1}}},
    // clang-format on
};

static uint64_t read_number(char **at, char mark, uint64_t usual)
{
    return **at == mark ? strtoull(*at + 1, at, 10) : usual;
}

static void play(struct cache_model *model, char *word)
{
    static const char kinds[] = "irwpflsdtTnoObe";
    static uint32_t block_id;
    struct batch batch = {.instr = 1, .warmup = *word == '~', .flow.kept = true};
    word += batch.warmup;
    if (g_ascii_isdigit(*word)) {
        batch.thread = (uint32_t)strtoul(word, &word, 10);
        batch.space = batch.thread >= 10;
        word++;
    }
    uint8_t variant = (uint8_t)(strchr(kinds, *word) - kinds), kind = (uint8_t)variant_kind(variant);
    uint64_t address = read_number(&word, *word, 0) * 64;
    address += read_number(&word, '+', 0);
    uint32_t size = (uint32_t)read_number(&word, '/', 4);
    uint64_t pc = read_number(&word, '@', 1), instr = 0;
    struct instruction fetched = {.length = (uint8_t)size};
    struct block block = {
        .shape = block_id++, .pc = address, .instruction_count = 1, .instructions = &fetched};
    batch.flow.runs = &(struct run){&block, .count = 1};
    batch.flow.run_count = batch.instruction_count = kind == ACCESS_FETCH;
    batch.accesses.count = kind != ACCESS_FETCH;
    batch.accesses.address = &address;
    batch.accesses.pc = &pc;
    batch.accesses.instr = &instr;
    batch.accesses.size = &size;
    batch.accesses.kind = &kind;
    batch.accesses.variant = &variant;
    cache_model_feed(model, NULL, &batch);
}

static char outcome_of(const struct cache_result *before, const struct cache_result *after)
{
    char outcome = '-';
    for (enum level level = 0; level < LEVEL_ITLB; level++) {
        const struct level_counts *old = &before->levels[level], *new = &after->levels[level];
        if (sum_of_kinds(new->misses) > sum_of_kinds(old->misses))
            outcome = 'm';
        else if (sum_of_kinds(new->accesses) > sum_of_kinds(old->accesses))
            return "112L"[level];
    }
    return outcome;
}

static unsigned failures_of(const struct cache_case *test, bool plain, bool classify)
{
    struct cache_job job = {.config = {.cores = 2, .software_prefetch = true},
                            .by = BY_NOTHING,
                            .classify = classify,
                            .plain = plain};
    memcpy(job.config.levels, test->levels, sizeof test->levels);
    assert_true(cache_config_check(&job.config, NULL));
    struct cache_model *model = cache_model_new(NULL, &job);
    g_auto(GStrv) words = g_strsplit(test->script, " ", 0);
    g_autoptr(GString) outcome = g_string_new(NULL);
    for (char **word = words; *word; word++) {
        struct cache_result before = *cache_model_result(model);
        play(model, *word);
        g_string_append_c(outcome, outcome_of(&before, cache_model_result(model)));
    }
    unsigned failures = strcmp(outcome->str, test->outcome) != 0;
    if (failures)
        print_error("%s: got %s, not %s\n", test->name, outcome->str, test->outcome);
    for (size_t i = 0; test->counts[i].offset; i++) {
        uint64_t count =
            *(const uint64_t *)((const char *)cache_model_result(model) + test->counts[i].offset);
        if (count != test->counts[i].count) {
            print_error("%s: count %zu is %" G_GUINT64_FORMAT "\n", test->name, i, count);
            failures++;
        }
    }
    cache_model_free(model);
    return failures;
}

TEST(hand_computed_cases)
{
    unsigned failures = 0;
    for (const struct cache_case *test = cases; test < cases + G_N_ELEMENTS(cases); test++) {
        bool classify = strcmp(test->name, "classes") == 0;
        failures += failures_of(test, true, classify) + failures_of(test, false, classify);
    }
    assert_int_equal(failures, 0);
}

/* LRU and FIFO always miss on a loop that is one line too long. Random misses about 2 / (ways + 1) of it. */
TEST(random_replacement_breaks_a_loop)
{
    enum { WAYS = 4, ACCESSES = 10000 };
    struct cache_job job = {.config = {{L1D(SET(WAYS), .replacement = REPLACE_RANDOM)}, .cores = 1},
                            .by = BY_NOTHING};
    struct cache_model *model = cache_model_new(NULL, &job);
    for (unsigned i = 0; i < ACCESSES; i++)
        play(model, (char[]){'r', (char)('0' + i % (WAYS + 1)), '\0'});
    assert_in_range(cache_model_result(model)->levels[LEVEL_L1D].misses[ACCESS_READ], 3800, 4200);
    cache_model_free(model);
}

static void note_request(void *context, const struct memory_request *request)
{
    g_string_append_printf(context, "%c%u/%u%s ", request->is_write ? 'w' : 'r',
                           (unsigned)request->address / 64, request->size_bytes,
                           request->is_warmup ? "~" : "");
}

TEST(memory_hears_of_fills_and_write_backs)
{
    g_autoptr(GString) heard = g_string_new(NULL);
    struct cache_job job = {.config = {{L1D(SET(1)), LLC(SET(2))}, .cores = 1},
                            .by = BY_NOTHING,
                            .on_memory = note_request,
                            .context = heard};
    struct cache_model *model = cache_model_new(NULL, &job);
    g_auto(GStrv) words = g_strsplit("~w5 r6 r6 r7", " ", 0);
    for (char **word = words; *word; word++)
        play(model, *word);
    assert_string_equal(heard->str, "r5/64~ r6/64 r7/64 w5/64 ");
    cache_model_free(model);
}

/* Tree PLRU as hardware has it. A node's bit, at the first way of its right half, points to the next victim.
 */
static unsigned use_tree(bool *points_right, unsigned ways, int hit)
{
    unsigned first = 0;
    for (unsigned count = ways; count > 1;) {
        unsigned left = (count + 1) / 2;
        bool goes_right = hit < 0 ? points_right[first + left] : (unsigned)hit >= first + left;
        points_right[first + left] = !goes_right;
        first += goes_right ? left : 0;
        count = goes_right ? count - left : left;
    }
    return first;
}

TEST(plru_agrees_with_a_tree_of_bits)
{
    enum { MAX_WAYS = 24 };
    for (unsigned ways = 2; ways <= MAX_WAYS; ways++) {
        struct cache_job job = {.config = {{L1D(SET(ways), .replacement = REPLACE_PLRU)}, .cores = 1},
                                .by = BY_NOTHING};
        struct cache_model *model = cache_model_new(NULL, &job);
        g_autoptr(GRand) random = g_rand_new_with_seed(ways);
        bool points_right[MAX_WAYS] = {0};
        unsigned lines[MAX_WAYS] = {0}, misses = 0;
        for (unsigned i = 0; i < 400; i++) {
            unsigned line = i < ways ? i + 1 : (unsigned)g_rand_int_range(random, 1, 2 * (int)ways);
            int way = (int)ways - 1;
            while (way >= 0 && lines[way] != line)
                way--;
            misses += way < 0;
            lines[use_tree(points_right, ways, i < ways ? (int)i : way)] = line;
            g_autofree char *word = g_strdup_printf("r%u", line);
            play(model, word);
            assert_int_equal(cache_model_result(model)->levels[LEVEL_L1D].misses[ACCESS_READ], misses);
        }
        cache_model_free(model);
    }
}

TEST(prefetch_instructions_can_be_ignored)
{
    struct cache_job job = {.config = {.cores = 1, .levels = {L1D(SET(2))}}, .by = BY_NOTHING};
    struct cache_model *model = cache_model_new(NULL, &job);
    play(model, (char[]){"p0"});
    play(model, (char[]){"r0"});
    play(model, (char[]){"o0"});
    assert_int_equal(cache_model_result(model)->levels[LEVEL_L1D].misses[ACCESS_READ], 1);
    assert_int_equal(cache_model_result(model)->totals.ignored_prefetches, 2);
    cache_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hand_computed_cases), cmocka_unit_test(prefetch_instructions_can_be_ignored),
        cmocka_unit_test(plru_agrees_with_a_tree_of_bits), cmocka_unit_test(random_replacement_breaks_a_loop),
        cmocka_unit_test(memory_hears_of_fills_and_write_backs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
