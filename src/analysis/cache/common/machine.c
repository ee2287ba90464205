/* machine.c: the caches of processor 0 as the kernel lists them, and its TLBs for 4 KiB pages from CPUID. */
#include "analysis/cache/common/config.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif
#include <string.h>
#include <unistd.h>

static const struct level_config typical[LEVELS] = {
    [LEVEL_L1I] = {512, 8, 64, .source = GEOMETRY_ASSUMED},
    [LEVEL_L1D] = {512, 8, 64, .source = GEOMETRY_ASSUMED},
    [LEVEL_L2] = {8192, 8, 64, .source = GEOMETRY_ASSUMED},
    [LEVEL_LLC] = {131072, 16, 64, .source = GEOMETRY_ASSUMED},
    [LEVEL_ITLB] = {128, 8, MIN_PAGE_BYTES, .source = GEOMETRY_ASSUMED},
    [LEVEL_DTLB] = {64, 4, MIN_PAGE_BYTES, .source = GEOMETRY_ASSUMED},
    [LEVEL_STLB] = {1536, 12, MIN_PAGE_BYTES, .source = GEOMETRY_ASSUMED},
};

/* Virtual machines tell of impossible caches; those are passed over. */
static void offer(struct cache_config *config, enum level level, uint64_t lines, uint64_t ways,
                  uint64_t line_bytes)
{
    struct level_config told = {lines, ways, line_bytes, .source = GEOMETRY_MACHINE};
    if (lines && level_config_check(&told, level, NULL))
        config->levels[level] = told;
}

static char *cache_attribute(unsigned index, const char *name)
{
    g_autofree char *path = g_strdup_printf("/sys/devices/system/cpu/cpu0/cache/index%u/%s", index, name);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strchomp(text) : g_strdup("");
}

static uint64_t cache_number(unsigned index, const char *name)
{
    g_autofree char *text = cache_attribute(index, name);
    return g_ascii_strtoull(text, NULL, 10);
}

static void read_caches(struct cache_config *config)
{
    uint64_t deepest = 0;
    for (unsigned index = 0, depth; (depth = (unsigned)cache_number(index, "level")); index++) {
        g_autofree char *type = cache_attribute(index, "type");
        uint64_t ways = cache_number(index, "ways_of_associativity");
        uint64_t line_bytes = cache_number(index, "coherency_line_size");
        enum level level = depth == 1   ? (strcmp(type, "Instruction") == 0 ? LEVEL_L1I : LEVEL_L1D)
                           : depth == 2 ? LEVEL_L2
                                        : LEVEL_LLC;
        if (line_bytes && depth <= 3)
            offer(config, level, cache_number(index, "size") * 1024 / line_bytes, ways, line_bytes);
        deepest = MAX(deepest, depth);
    }
    if (deepest == 2) {
        config->levels[LEVEL_LLC] = config->levels[LEVEL_L2];
        config->levels[LEVEL_L2] = (struct level_config){0};
    }
}

#if defined(__x86_64__)
static void read_amd_tlbs(struct cache_config *config)
{
    unsigned eax, ebx, ecx, edx;
    if (!__get_cpuid(0x80000005, &eax, &ebx, &ecx, &edx))
        return;
    for (enum level level = LEVEL_ITLB; level <= LEVEL_DTLB; level++, ebx >>= 16) {
        unsigned entries = ebx & 0xff, ways = ebx >> 8 & 0xff;
        offer(config, level, entries, ways == 0xff ? entries : ways, MIN_PAGE_BYTES);
    }
    if (!__get_cpuid(0x80000006, &eax, &ebx, &ecx, &edx))
        return;
    unsigned entries = ebx >> 16 & 0xfff;
    const unsigned ways_by_code[16] = {0, 1, 2, 3, 4, 6, 8, 0, 16, 0, 32, 48, 64, 96, 128, entries};
    offer(config, LEVEL_STLB, entries, ways_by_code[ebx >> 28], MIN_PAGE_BYTES);
}

static void read_intel_tlbs(struct cache_config *config)
{
    enum { LEAF = 0x18, MAX_SUBLEAF = 32, INSTRUCTIONS = 2, STORES_ONLY = 5 };
    unsigned last = 0, eax, ebx, ecx, edx;
    for (unsigned i = 0; i <= last && __get_cpuid_count(LEAF, i, &eax, &ebx, &ecx, &edx); i++) {
        last = i ? last : MIN(eax, MAX_SUBLEAF);
        unsigned type = edx & 0x1f, depth = edx >> 5 & 7, ways = ebx >> 16;
        enum level level = depth > 1 ? LEVEL_STLB : type == INSTRUCTIONS ? LEVEL_ITLB : LEVEL_DTLB;
        bool has_small_pages = ebx & 1;
        if (type && type != STORES_ONLY && has_small_pages &&
            config->levels[level].source != GEOMETRY_MACHINE)
            offer(config, level, (uint64_t)ways * ecx, ways, MIN_PAGE_BYTES);
    }
}
#endif

void cache_config_of_machine(struct cache_config *config)
{
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    *config =
        (struct cache_config){.cores = (uint64_t)CLAMP(cores, 1, CACHE_MAX_CORES), .software_prefetch = true};
    memcpy(config->levels, typical, sizeof typical);
    read_caches(config);
#if defined(__x86_64__)
    read_amd_tlbs(config);
    read_intel_tlbs(config);
#endif
}
