/* dump_lackey.c: the lines of Valgrind's `--tool=lackey --trace-mem=yes`.
 *
 *     I  0040100a,2      an instruction
 *      L 00402000,4      a load; S is a store, and M a load and then a store of the same bytes
 *
 * A load is held back for one row, to see whether it is the first half of an M. */
#include "base/digits.h"
#include "cli/print/message.h"
#include "cli/verbs/dump/dump.h"

static void put_line(struct output *output, const char prefix[static 3], const struct row *row)
{
    char *at = put_hex(mempcpy(output->at, prefix, 3), row->address, 8);
    *at++ = ',';
    at = put_decimal(at, row->size);
    *at++ = '\n';
    output_advance(output, at);
}

static bool writes_back(const struct row *row, const struct row *load)
{
    return row->kind == ACCESS_WRITE && row->address == load->address && row->size == load->size &&
           row->instr == load->instr && row->thread == load->thread;
}

void dump_lackey(struct dump *dump)
{
    const struct row *row = dump_next(dump);
    bool has_warmup = false;
    while (row) {
        has_warmup |= row->warmup;
        if (row->kind == ACCESS_READ) {
            struct row load = *row;
            row = dump_next(dump);
            bool modifies = row && writes_back(row, &load);
            put_line(dump->output, modifies ? " M " : " L ", &load);
            if (!modifies)
                continue;
        } else if (row->kind == ACCESS_FETCH || row->kind == ACCESS_WRITE) {
            put_line(dump->output, row->kind == ACCESS_FETCH ? "I  " : " S ", row);
        }
        row = dump_next(dump);
    }
    if (has_warmup)
        message_warning("this format cannot mark warm-up, so a simulator counts it like the rest");
}
