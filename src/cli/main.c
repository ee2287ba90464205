/* main.c: finds the verb. It changes nothing that a traced program would inherit: no ignored signal, locale
 * or descriptor. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/print/message.h"
#include "cli/print/results.h"
#include "cli/verbs.h"
#include "output/cleaner.h"

static const struct verb {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} verbs[] = {
#ifdef FURROW_CAN_RECORD
    {"record", verb_record, "Run a program and record its instructions and memory accesses"},
#endif
    {"info", verb_info, "Show what a trace holds: processes, threads, counts and modules"},
    {"dump", verb_dump, "Print a trace's records, as text, CSV or Valgrind lackey lines"},
    {"verify", verb_verify, "Check every byte of a trace, and decode all of it"},
    {"values", verb_values, "Show the values of markers, probes and captured calls"},
    {"pack", verb_pack, "Cut a selection out into a new trace, and compress it anew"},
    {"cache", verb_cache, "Count the misses of caches and TLBs, by function, line, object or process"},
    {"reuse", verb_reuse, "Show reuse distances, the miss ratio of every cache size, and the footprint"},
    {"sharing", verb_sharing, "Find the cache lines that move between threads: true and false sharing"},
    {"races", verb_races, "Find data races between threads"},
    {"coverage", verb_coverage, "Show which lines, branches and functions ran, or write them for lcov"},
    {"paths", verb_paths, "Rank the paths that a program took, or list them in order"},
    {"baseline", verb_baseline, "Learn the control flow of good runs, and find deviations from it"},
    {"phases", verb_phases, "Find the phases of a run, and an interval that stands for each"},
    {"sql", verb_sql, "Ask a trace any question, in SQL"},
    {"export", verb_export, "Write a trace in the format of a compiler or a simulator"},
    {"report", verb_report, "Write one HTML page with the processes, hot code, memory, caches and races"},
};

static void print_help(FILE *stream)
{
    fputs("Usage: furrow VERB [OPTIONS] ...\n\n"
          "furrow records every instruction and memory access of a Linux x86-64 program.\n\n"
          "Verbs:\n",
          stream);
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
        fprintf(stream, "  %-8s %s\n", verbs[i].name, verbs[i].summary);
    fputs("\nExamples:\n"
          "  furrow record -- ls -l\n"
          "  furrow info trace.furrow\n"
          "  furrow dump --count 20 trace.furrow\n\n"
          "'furrow VERB --help' lists a verb's options; 'furrow --version' gives the version.\n",
          stream);
}

static int conclude(int status)
{
    if (message_has_errors())
        results_discard();
    else if (!results_commit())
        status = EXIT_ERROR;
    cleaner_finish();
    return status;
}

static int run_verb(int argc, char **argv)
{
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++) {
        if (strcmp(argv[0], verbs[i].name) == 0)
            return conclude(verbs[i].run(argc, argv));
    }
    if (strcmp(argv[0], "record") == 0)
        message_error("recording needs an x86-64 processor; this build only reads traces");
    else
        message_error("'%s' is not a verb; see 'furrow --help'", argv[0]);
    return EXIT_ERROR;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_ERROR;
    }
    if (strcmp(argv[1], CLEANER_ARGUMENT) == 0)
        return cleaner_run();
    if (strcmp(argv[1], "--version") == 0) {
        puts("furrow " FURROW_VERSION);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "help") == 0 && argc > 2)
        return run_verb(2, (char *[]){argv[2], "--help", NULL});
    if (strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    return run_verb(argc - 1, argv + 1);
}
