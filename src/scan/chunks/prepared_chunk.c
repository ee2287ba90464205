#include "scan/chunks/prepared_chunk.h"

enum { MOVES_AHEAD = 1 << 19 };

void load_more_moves(struct load *load)
{
    load->moves.size = 0;
    load->has_more_moves =
        load->has_moves && fast_forward_moves(&load->mover, &load->plan, &load->moves, MOVES_AHEAD);
    *(struct move *)buffer_reserve(&load->moves, sizeof(struct move)) = (struct move){.order = UINT32_MAX};
}

void load_prepare(struct load *load, const struct selection *selection, const struct purpose *purpose)
{
    struct scan_request request = load->need == NEED_SCOPE ? purpose->request : (struct scan_request){0};
    load->has_moves = purpose->stacks && load->need >= NEED_STACK;
    load->has_stamps = request.flow && request.order != SCAN_THREAD_ORDER;
    bool has_values = load->has_moves || load->has_stamps || request.accesses;
    enum decode_depth depth = has_values ? DECODE_ACCESSES : request.flow ? DECODE_FLOW : DECODE_EVENTS;
    if (!load->decoder)
        load->decoder = decoder_new(selection->trace);
    load->sound = decoder_load(load->decoder, load->chunk, depth, NULL);
    if (!load->sound)
        return;

    const struct loaded_chunk *loaded = decoder_loaded(load->decoder);
    load->has_atomics = load->has_stamps && records_count_trait(&loaded->records, TRAIT_STAMPS) > 0;
    struct move_request moves = {selection->functions ? functions_find_entries : NULL, selection->functions};
    if (load->has_moves)
        access_plan_build(&load->plan, &loaded->records, &moves);
    else
        access_plan_defer(&load->plan, &loaded->records);
    load->is_played = purpose->routines && request.accesses &&
                      routine_store_list(purpose->routines, &loaded->records, &load->routines);
    if (has_values && (!load->is_played || load->has_atomics || load->locks.count))
        routine_store_link(trace_routines(loaded->trace), &loaded->records, &load->plan);
    if (request.accesses && !load->is_played && !load->plan.has_routines)
        access_plan_need(&load->plan);
    if (request.accesses)
        access_reader_start(&load->accesses, loaded, &load->plan);
    timeline_build(&load->timeline, loaded, load->has_stamps ? &load->plan : NULL, &load->locks);
    player_start(&load->mover, loaded);
    load_more_moves(load);
}

void load_free(struct load *load)
{
    decoder_free(load->decoder);
    access_plan_free(&load->plan);
    timeline_free(&load->timeline);
    routine_list_free(&load->routines);
    buffer_free(&load->moves);
    g_free(load->batch);
    g_free(load);
}
