#include "export/simulators/simulator.h"

#include <inttypes.h>

void simulation_begin(struct simulation *simulation)
{
    simulation->warming.instructions = simulation->job->options.warm_first;
    if (simulation->simulator->begin)
        simulation->simulator->begin(simulation);
}

static void feed_with_variants(struct simulation *simulation, struct stream *stream, struct piece piece,
                               uint64_t warm)
{
    piece.variant = variants_of_piece(&simulation->variants, &piece);
    for (size_t i = 0; piece.variant && i < piece.access_count; i++) {
        struct reference access = piece_access(&piece, i);
        simulation->bypassing_writes += access.kept && (access.variant == VARIANT_STREAMING_WRITE ||
                                                        access.variant == VARIANT_DIRECT_WRITE);
    }
    simulation->simulator->feed(simulation, stream, &piece, warm);
}

void simulation_take(struct simulation *simulation, const struct piece *piece)
{
    const struct simulator *simulator = simulation->simulator;
    if (piece->event) {
        struct stream *stream = streams_latest(simulation->streams, piece->thread);
        if (stream && simulator->event)
            simulator->event(stream, piece->event);
        return;
    }
    struct stream *stream = streams_route(simulation->streams, piece);
    uint64_t warm = piece_warmup_instructions(piece, warming_end(&simulation->warming, piece));
    uint64_t extra_before = stream->extra_instructions;
    if (simulator->models_caches)
        simulator->feed(simulation, stream, piece, warm);
    else
        feed_with_variants(simulation, stream, *piece, warm);
    if (piece->warmup) {
        stream->extra_warmup_instructions += stream->extra_instructions - extra_before;
        stream->extra_instructions = extra_before;
    }
    if (piece->in_function) {
        stream->warmup_instructions += warm;
        stream->instructions += piece->instruction_count - warm;
        simulation->warmup_instructions += warm;
    }
}

void simulation_end(struct simulation *simulation)
{
    streams_close_all(simulation->streams);
    if (simulation->simulator->end)
        simulation->simulator->end(simulation);
    map64_clear(&simulation->warming.seen);
}

static bool export_selection(struct simulation *simulation)
{
    simulation_begin(simulation);
    struct scan *scan = scan_new(simulation->job->selection, SCAN_ACCESSES | simulation->simulator->wants);
    for (const struct piece *piece; streams_want_more(simulation->streams) && (piece = scan_next(scan));)
        simulation_take(simulation, piece);
    simulation_end(simulation);
    scan_free(scan);
    return !streams_failed(simulation->streams) && export_end_reading(simulation->job);
}

static bool report(const struct simulation *simulation)
{
    const struct simulator *simulator = simulation->simulator;
    const struct export_host *host = simulation->job->host;
    if (!streams_want_more(simulation->streams)) /* The reader has gone. */
        return true;
    for (size_t i = 0; i < MAX_LOSSES; i++) {
        if (simulation->losses[i])
            host->note("%s: %" PRIu64, simulator->losses[i], simulation->losses[i]);
    }
    if (streams_written(simulation->streams) == 0) {
        host->error("nothing to export: %s",
                    simulator->models_caches
                        ? "outside warm-up, nothing that the selection keeps reaches memory"
                        : "the selection keeps no record that this format holds");
        return false;
    }
    if (simulation->bypassing_writes)
        host->note("non-temporal stores, which this simulator caches like any other: %" PRIu64,
                   simulation->bypassing_writes);
    if (simulation->warmup_instructions && simulator->warmup_flaw)
        host->note("%s: %" PRIu64, simulator->warmup_flaw, simulation->warmup_instructions);
    streams_report(simulation->streams);
    return true;
}

bool export_simulator(const struct export_job *job)
{
    struct simulation simulation = {.job = job, .simulator = job->format->simulator};
    simulation.streams = streams_new(&simulation);
    if (!simulation.streams)
        return false;
    bool exported = (job->options.simpoints ? representatives_export : export_selection)(&simulation) &&
                    report(&simulation);
    streams_free(simulation.streams);
    return exported;
}
