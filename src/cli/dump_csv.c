/* dump_csv.c: one line a row. Every field is a number or a fixed word, so nothing needs quoting. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/digits.h"
#include "cli/dump.h"

/* Text that many lines share. Copying all of `text` is quicker than copying `length` bytes. */
struct piece {
    char text[32];
    int length;
};

static char *put_piece(char *at, const struct piece *piece)
{
    memcpy(at, piece->text, sizeof piece->text);
    return at + piece->length;
}

#define SET_PIECE(piece, ...) ((piece).length = snprintf((piece).text, sizeof(piece).text, __VA_ARGS__))

void dump_csv(struct dump *dump)
{
    const struct trace_info *info = trace_info(dump->trace);
    struct piece kinds[ACCESS_KINDS];
    for (int kind = 0; kind < ACCESS_KINDS; kind++)
        SET_PIECE(kinds[kind], ",%s,", access_kind_names[kind]);

    /* A run that is recorded whole is window 0, with no warm-up. */
    g_autofree struct piece *heads = g_new(struct piece, info->thread_count);
    g_autofree struct piece *tails = g_new(struct piece, info->thread_count);
    for (size_t i = 0; i < info->thread_count; i++) {
        const struct thread_start *thread = &info->threads[i].start;
        SET_PIECE(heads[i], "%" PRId32 ",%" PRId32 ",", info->images[thread->image].start.pid, thread->tid);
        SET_PIECE(tails[i], ",%" PRIu32 ",0,0\n", thread->image);
    }

    output_printf(dump->output, "pid,tid,instr,time_ns,kind,address,size,pc,image,window,warmup\n");
    for (const struct row *row; (row = dump_next(dump));) {
        char *at = put_piece(dump->output->at, &heads[row->thread]);
        at = put_decimal(at, row->instr);
        *at++ = ',';
        at = put_decimal(at, row->time_ns);
        at = put_piece(at, &kinds[row->kind]);
        at = put_address(at, row->address);
        *at++ = ',';
        at = put_decimal(at, row->size);
        *at++ = ',';
        at = put_address(at, row->pc);
        output_advance(dump->output, put_piece(at, &tails[row->thread]));
    }
}
