#include "analysis/report/heat.h"

#include "analysis/references.h"

enum { MAX_SAMPLES = 1 << 21, LINE_SHIFT = 6, USUAL_ROWS = 180, MAX_GAPS = 60, GAP_BYTES = 16 << 20 };

/* So much of the height goes by accesses, and the rest by the lines touched. */
static const double share_by_accesses = 0.35;

struct sample {
    uint64_t address;
    uint32_t name;
    uint16_t column;
    bool writes;
};

void heat_init(struct heat *heat, uint64_t instructions)
{
    *heat = (struct heat){.instructions = instructions,
                          .columns = (unsigned)MIN(instructions, HEAT_COLUMNS),
                          .period = 1,
                          .rows = g_array_new(false, true, sizeof(struct heat_row)),
                          .samples = g_array_new(false, false, sizeof(struct sample)),
                          .names = g_ptr_array_new_with_free_func(g_free),
                          .random = g_rand_new_with_seed(1)};
    g_ptr_array_add(heat->names, g_strdup("(other)"));
}

void heat_clear(struct heat *heat)
{
    g_array_unref(heat->rows);
    g_array_unref(heat->samples);
    g_ptr_array_unref(heat->names);
    g_rand_free(heat->random);
}

static unsigned column_of(const struct heat *heat, uint64_t position)
{
    return (unsigned)MIN((double)position * heat->columns / (double)heat->instructions, heat->columns - 1);
}

static uint32_t name_of(struct heat *heat, const struct object *object)
{
    if (!object)
        return 0;
    uint32_t name = object->origin->id + 1;
    if (name >= heat->names->len)
        g_ptr_array_set_size(heat->names, (int)name + 1);
    if (!heat->names->pdata[name])
        heat->names->pdata[name] = g_strdup(object->origin->name);
    return name;
}

/* Here and between samples chance decides, since a fixed stride would keep to one access of a loop. */
static void thin_out(struct heat *heat)
{
    struct sample *samples = (struct sample *)heat->samples->data;
    guint kept = heat->samples->len / 2;
    for (size_t i = 0; i < kept; i++)
        samples[i] = samples[2 * i + g_rand_boolean(heat->random)];
    g_array_set_size(heat->samples, kept);
    heat->period *= 2;
}

static uint64_t next_stride(struct heat *heat)
{
    return heat->period == 1 ? 1
                             : 1 + (uint64_t)(g_rand_double(heat->random) * (double)(2 * heat->period - 1));
}

void heat_add(struct heat *heat, struct objects *objects, const struct piece *piece, uint64_t position)
{
    for (unsigned last = column_of(heat, position + piece->instruction_count); heat->columns_dated <= last;)
        heat->column_ns[heat->columns_dated++] = piece->time_ns;
    uint64_t i = heat->skip;
    for (; i < piece->access_count; i += next_stride(heat)) {
        if (piece->kind[i] > ACCESS_WRITE || (piece->kept && !piece->kept[i]))
            continue;
        struct sample sample = {
            .address = piece->address[i] ^ piece_space_bits(piece),
            .name = name_of(heat, objects_find(objects, piece->thread, piece->address[i])),
            .column = (uint16_t)column_of(heat, position + MAX(piece->access_instr[i], piece->instr) -
                                                    piece->instr),
            .writes = piece->kind[i] == ACCESS_WRITE,
        };
        if (g_array_append_val(heat->samples, sample)->len == MAX_SAMPLES)
            thin_out(heat);
    }
    heat->skip = i - piece->access_count;
}

static int by_address(const void *one, const void *other)
{
    uint64_t a = ((const struct sample *)one)->address, b = ((const struct sample *)other)->address;
    return (a > b) - (a < b);
}

static void offer_object(struct heat_row *row, struct heat_object object)
{
    for (struct heat_object *place = row->objects; place < row->objects + HEAT_ROW_OBJECTS; place++) {
        if (object.samples > place->samples) {
            struct heat_object displaced = *place;
            *place = object;
            object = displaced;
        }
    }
}

/* These two look at a sample and the one before it. */
static bool starts_line(const struct sample *sample)
{
    return sample->address >> LINE_SHIFT != sample[-1].address >> LINE_SHIFT;
}

static bool follows_gap(const struct sample *sample)
{
    return sample->address - sample[-1].address >= GAP_BYTES;
}

/* `tally` is by name, and all 0 between calls. */
static void add_row(struct heat *heat, const struct sample *first, const struct sample *end, uint32_t *tally)
{
    struct heat_row row = {first->address, end[-1].address, heat->rows->len && follows_gap(first),
                           .samples = (uint32_t)(end - first)};
    for (const struct sample *sample = first; sample < end; sample++) {
        row.cells[sample->column]++;
        row.writes += sample->writes;
        tally[sample->name]++;
    }
    for (const struct sample *sample = first; sample < end; tally[sample++->name] = 0)
        offer_object(&row, (struct heat_object){heat->names->pdata[sample->name], tally[sample->name]});
    g_array_append_val(heat->rows, row);
}

void heat_finish(struct heat *heat)
{
    if (heat->samples->len == 0)
        return;
    g_array_sort(heat->samples, by_address);
    const struct sample *first = (const struct sample *)heat->samples->data,
                        *end = first + heat->samples->len;
    size_t lines = 1, gaps = 0;
    for (const struct sample *sample = first + 1; sample < end; sample++) {
        lines += starts_line(sample);
        gaps += follows_gap(sample);
    }
    double line_height = USUAL_ROWS * (1 - share_by_accesses) / (double)lines;
    double sample_height = USUAL_ROWS * share_by_accesses / heat->samples->len, height = line_height;
    g_autofree uint32_t *tally = g_new0(uint32_t, heat->names->len);
    for (const struct sample *sample = first + 1; sample < end; sample++) {
        height += sample_height;
        if (!starts_line(sample))
            continue;
        if (height >= 1 || (gaps <= MAX_GAPS && follows_gap(sample))) {
            add_row(heat, first, sample, tally);
            first = sample;
            height = 0;
        }
        height += line_height;
    }
    add_row(heat, first, end, tally);
}
