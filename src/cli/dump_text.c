/* dump_text.c: rows for people. Every line but a heading starts with a thread, an instruction and a kind.
 *
 *     4242     7           fetch    0x401012        6    demo!main+0x12    add [0x404020], eax
 *     4242     7           read     0x404020        4    demo!total
 *     4242     9           syscall  exit(0)
 *
 * An event has the number of the next instruction. Where fetches are left out, each access names its
 * instruction instead. */
#include <inttypes.h>

#include "cli/digits.h"
#include "cli/dump.h"
#include "cli/listing.h"
#include "cli/syscall_names.h"
#include "cli/text.h"

enum { TID_COLUMNS = 9, INSTR_COLUMNS = 12, KIND_COLUMNS = 9, ADDRESS_COLUMNS = 16, SIZE_COLUMNS = 5 };
enum { SYSCALL_ARGUMENTS = 6, MAX_ERRNO = 4095, MAX_SHOWN_IN_DECIMAL = 65535 };

struct printer {
    const struct trace_info *info;
    struct output *output;
    struct listing *listing;
    bool shows_fetches;
    bool *introduced; /* For each thread. */
};

static void introduce(struct printer *printer, uint32_t thread)
{
    const struct thread_start *start = &printer->info->threads[thread].start;
    const struct image_start *image = &printer->info->images[start->image].start;
    output_line(printer->output, "# thread %" PRId32 " of process %" PRId32 ", %s", start->tid, image->pid,
                image->exe);
    printer->introduced[thread] = true;
}

static char *put_head(const struct printer *printer, uint32_t thread, uint64_t instr, const char *kind)
{
    char *at = printer->output->at;
    at = put_padding(put_decimal(at, (uint32_t)printer->info->threads[thread].start.tid), at + TID_COLUMNS);
    at = put_padding(put_decimal(at, instr), at + INSTR_COLUMNS);
    return put_padding(stpcpy(at, kind), at + KIND_COLUMNS);
}

static void print_access(struct printer *printer, const struct row *row)
{
    struct output *output = printer->output;
    bool is_fetch = row->kind == ACCESS_FETCH;
    const GString *text = is_fetch ? listing_instruction(printer->listing, row)
                                   : listing_address(printer->listing, row, row->address);

    char *at = put_head(printer, row->thread, row->instr, access_kind_names[row->kind]);
    at = put_padding(put_address(at, row->address), at + ADDRESS_COLUMNS);
    char *end = put_decimal(at, row->size);
    output_advance(output, text->len || !printer->shows_fetches ? put_padding(end, at + SIZE_COLUMNS) : end);
    output_bytes(output, text->str, text->len);
    if (!printer->shows_fetches) {
        output_advance(output, stpcpy(output->at, text->len ? " by " : "by "));
        text = listing_instruction(printer->listing, row);
        output_bytes(output, text->str, text->len);
    }
    *output->at = '\n';
    output_advance(output, output->at + 1);
}

/* Nothing says which values are pointers, so small ones are taken for numbers. */
static void print_value(struct output *output, const char *before, uint64_t value)
{
    if (value <= MAX_SHOWN_IN_DECIMAL || -value <= MAX_ERRNO)
        output_printf(output, "%s%" PRId64, before, (int64_t)value);
    else
        output_printf(output, "%s0x%" PRIx64, before, value);
}

static void print_syscall(struct printer *printer, const struct row *row)
{
    const uint64_t *values = row->event->values;
    const struct syscall_name *call = syscall_name_of(values[0]);
    if (call)
        output_printf(printer->output, "%s(", call->name);
    else
        output_printf(printer->output, "syscall_%" PRIu64 "(", values[0]);
    for (int i = 0; i < (call ? call->argument_count : SYSCALL_ARGUMENTS); i++)
        print_value(printer->output, i ? ", " : "", values[1 + i]);
    output_printf(printer->output, ")");
}

static void print_result(struct printer *printer, const struct row *row)
{
    uint64_t result = row->event->values[0];
    print_value(printer->output, "", result);
    const char *error = result && -result <= MAX_ERRNO ? strerrorname_np((int)-result) : NULL;
    if (error)
        output_printf(printer->output, " (%s)", error);
}

static void print_pointer(struct printer *printer, const struct row *row, const char *before,
                          uint64_t address)
{
    const GString *place = listing_address(printer->listing, row, address);
    output_printf(printer->output, "%s0x%" PRIx64, before, address);
    if (place->len)
        output_printf(printer->output, " <%s>", place->str);
}

static void print_signal(struct printer *printer, const struct row *row)
{
    enum { NUMBER, CODE, FAULT_ADDRESS, INTERRUPTED_PC, HANDLER };
    const uint64_t *values = row->event->values;
    g_autofree char *name = text_signal((int)values[NUMBER]);
    output_printf(printer->output, "%s (code %d)", name, (int)values[CODE]);
    print_pointer(printer, row, " at ", values[INTERRUPTED_PC]);
    if (values[FAULT_ADDRESS])
        print_pointer(printer, row, ", address ", values[FAULT_ADDRESS]);
    if (values[HANDLER])
        print_pointer(printer, row, ", handler ", values[HANDLER]);
    else
        output_printf(printer->output, ", fatal");
}

static void print_resumption(struct printer *printer, const struct row *row)
{
    print_pointer(printer, row, "at ", row->event->values[0]);
}

static void print_event(struct printer *printer, const struct row *row)
{
    static const struct {
        const char *kind;
        void (*print)(struct printer *printer, const struct row *row);
    } shown[] = {
        [EVENT_SYSCALL] = {"syscall", print_syscall},
        [EVENT_SYSCALL_RESULT] = {"result", print_result},
        [EVENT_SIGNAL] = {"signal", print_signal},
        [EVENT_SIGNAL_RETURN] = {"resume", print_resumption},
    };
    uint32_t type = row->event->type;
    if (type >= G_N_ELEMENTS(shown) || !shown[type].print)
        return;
    output_advance(printer->output, put_head(printer, row->thread, row->instr, shown[type].kind));
    shown[type].print(printer, row);
    output_bytes(printer->output, "\n", 1);
}

void dump_text(struct dump *dump)
{
    const struct trace_info *info = trace_info(dump->trace);
    g_autofree bool *introduced = g_new0(bool, info->thread_count);
    struct printer printer = {info, dump->output, listing_new(dump->trace),
                              selection_kinds(dump->selection) & KIND_BIT(ACCESS_FETCH), introduced};
    output_printf(dump->output, "%-*s%-*s%-*s%-*s%-*splace\n", TID_COLUMNS, "# tid", INSTR_COLUMNS, "instr",
                  KIND_COLUMNS, "kind", ADDRESS_COLUMNS, "address", SIZE_COLUMNS, "size");
    for (const struct row *row; (row = dump_next(dump));) {
        if (!introduced[row->thread])
            introduce(&printer, row->thread);
        if (row->event)
            print_event(&printer, row);
        else
            print_access(&printer, row);
    }
    listing_free(printer.listing);
}
