/* reuse_json.c: the answer of the reuse analysis as JSON. */
#include "analysis/reuse/reuse_analysis.h"

static json_object *curve_point(void *context, size_t index)
{
    const struct reuse_answer *answer = context;
    uint64_t lines = reuse_size_at(answer, (unsigned)index);
    json_object *point = json_object_new_object();
    json_add_count(point, "bytes", lines * answer->job.line_bytes);
    json_add_count(point, "misses", reuse_misses(answer->reuse, lines));
    json_object_object_add(point, "miss_ratio",
                           json_object_new_double(reuse_miss_ratio(answer, answer->reuse, lines)));
    if (answer->exact)
        json_object_object_add(point, "exact_miss_ratio",
                               json_object_new_double(reuse_miss_ratio(answer, answer->exact, lines)));
    return point;
}

static json_object *distance_entry(void *context, size_t index)
{
    struct distance_bin bin = reuse_bin_at(context, (unsigned)index);
    json_object *object = json_object_new_object();
    json_add_count(object, "from", bin.from);
    json_add_count(object, "to", bin.to);
    json_add_count(object, "accesses", bin.accesses);
    return object;
}

static json_object *footprint_point(void *context, size_t index)
{
    const struct footprint_point *point = &((const struct reuse_answer *)context)->result->points[index];
    json_object *object = json_object_new_object();
    json_add_count(object, "instructions", point->instructions);
    json_add_count(object, "working_set_bytes", point->working_set_bytes);
    json_add_count(object, "footprint_bytes", point->footprint_bytes);
    return object;
}

struct json_document reuse_json(void *answer)
{
    const struct reuse_answer *reuse = answer;
    const struct reuse_result *result = reuse->result;
    json_object *object = json_object_new_object();
    json_add_text(object, "stream", reuse_stream_names[reuse->job.stream]);
    json_add_count(object, "line_bytes", reuse->job.line_bytes);
    json_add_count(object, "sample", reuse->job.sample);
    json_add_count(object, "instructions", result->instructions);
    json_add_count(object, "warmup_instructions", result->warmup_instructions);
    json_add_count(object, "accesses", result->accesses);
    json_add_count(object, "cold_accesses", result->cold_accesses);
    json_add_count(object, "footprint_bytes", result->footprint_bytes);
    json_add_count(object, "interval", result->interval);
    if (reuse->exact) {
        struct sample_error error = reuse_sample_error(reuse);
        json_object_object_add(object, "mean_error", json_object_new_double(error.mean));
        json_object_object_add(object, "max_error", json_object_new_double(error.most));
    }
    return (struct json_document){object,
                                  {{"curve", reuse->sizes->len, .entry = curve_point},
                                   {"distances", reuse->sizes->len, .entry = distance_entry},
                                   {"footprint", result->point_count, .entry = footprint_point}},
                                  .context = answer};
}
