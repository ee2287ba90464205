#include "export/job/job.h"

#include <string.h>

#include "export/simulators/simulator.h"

#define SIMULATOR(which, more_options)                                                                       \
    export_simulator, DETAIL_FULL, .options = EXPORT_SIMPOINTS | (more_options), .simulator = &(which)

const struct export_format export_formats[] = {
    {"champsim", "Instructions for ChampSim", SIMULATOR(champsim, 0)},
    {"dinero", "Accesses for Dinero IV, in its extended format", SIMULATOR(dinero_extended, 0)},
    {"dinero-din", "The same in the traditional format, without sizes", SIMULATOR(dinero_din, 0)},
    {"hybrid-cache", "Accesses for gvaumour/cache-simulator", SIMULATOR(hybrid_cache, 0)},
    {"ramulator", "Memory requests for Ramulator 2's LoadStoreTrace",
     SIMULATOR(ramulator2_memory, EXPORT_CACHES)},
    {"ramulator-cpu", "A core's misses for Ramulator 2's SimpleO3",
     SIMULATOR(ramulator2_processor, EXPORT_CACHES)},
    {"ramulator1", "Memory requests for Ramulator 1's --mode=dram",
     SIMULATOR(ramulator1_memory, EXPORT_CACHES)},
    {"ramulator1-cpu", "A core's misses for its --mode=cpu", SIMULATOR(ramulator1_processor, EXPORT_CACHES)},
    {"ramulator1-raw", "A core's accesses for its --mode=cpu with caches", SIMULATOR(ramulator1_cached, 0)},
    {"dramsim3", "Memory requests for DRAMsim3", SIMULATOR(dramsim3, EXPORT_CACHES | EXPORT_CLOCK)},
    {"bolt", "Branch counts for perf2bolt --pa", export_bolt, DETAIL_FLOW, .options = EXPORT_MODULES},
    {"llvm-profgen", "Branch counts for llvm-profgen --unsymbolized-profile", export_llvm_profgen,
     DETAIL_FLOW, .options = EXPORT_MODULES},
    {"simpoint", "Block vectors, and the phases found in them: .bb, .simpoints, .weights", export_simpoint,
     DETAIL_FLOW, .options = EXPORT_PHASES, .needs_file = true},
    {"sqlite", "The tables of 'furrow sql', as an indexed database", export_sqlite, DETAIL_FULL,
     .needs_file = true},
    {0},
};

const char *export_pattern_flaw(const char *pattern)
{
    for (const char *at = strchr(pattern, '%'); at; at = strchr(at + 2, '%')) {
        if (!at[1] || !strchr("petw%", at[1]))
            return at;
    }
    return NULL;
}

char *export_name(const struct export_job *job, struct export_stream stream)
{
    const struct trace_info *info = trace_info(selection_trace(job->selection));
    const struct thread_start *thread = &info->threads[stream.thread].start;
    const struct image_start *image = &info->images[thread->image].start;
    const char *program = stream.program ? stream.program : image->exe, *slash = strrchr(program, '/');
    GString *name = g_string_new(NULL);
    for (const char *at = job->pattern; *at; at++) {
        switch (*at == '%' ? *++at : 0) {
        case 'p':
            g_string_append_printf(name, "%d", image->pid);
            break;
        case 'e':
            g_string_append(name, slash ? slash + 1 : program);
            break;
        case 't':
            g_string_append_printf(name, "%d", thread->tid);
            break;
        case 'w':
            g_string_append_printf(name, "%u", stream.window);
            break;
        default:
            g_string_append_c(name, *at);
        }
    }
    return g_string_free(name, false);
}

char *export_simpoint_name(const char *name, const char *ending)
{
    g_autofree char *stem =
        g_strndup(name, strlen(name) - (g_str_has_suffix(name, ".bb") ? strlen(".bb") : 0));
    return g_strconcat(stem, g_file_test(stem, G_FILE_TEST_IS_DIR) ? "/simpoint" : "", ending, NULL);
}

bool export_save(const struct export_job *job, const char *name, const GString *contents)
{
    void *file = job->host->open(job->host->context, name);
    if (!file)
        return false;
    job->host->write(file, contents->str, contents->len);
    return job->host->close(file);
}
