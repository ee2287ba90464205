/* head_codec.h: the heads of the frames that describe a recording. Each kind is written and read side by
 * side.
 *
 * A reader that meets a malformed head sets the cursor's `failed`. Strings point into the head. Numbers of
 * images, threads and modules are the file's, and it is for the caller to check that they exist. The head of
 * a new image, thread, module or site starts with its number, which the caller writes and reads. */
#ifndef FURROW_TRACE_CODEC_HEAD_CODEC_H
#define FURROW_TRACE_CODEC_HEAD_CODEC_H

#include "base/bytes.h"
#include "model/counts.h"
#include "model/model.h"
#include "model/view_change.h"

struct chunk_head {
    uint64_t thread; /* As the file numbers them. */
    uint32_t codec, step_count;
    uint64_t first_instruction;
    struct counts counts;
    uint64_t start_ticks, end_ticks;
    struct cursor stretches; /* As in stretch_codec.h, and sound. */
};

void head_put_recording(struct buffer *head, const struct recording *recording);
/* An architecture that this reader does not know is returned as ARCHITECTURES. */
struct recording head_read_recording(struct cursor *in, const char **architecture_name);

void head_put_image(struct buffer *head, const struct image_start *image);
/* The caller frees the array `argv` with g_free, even on failure. */
struct image_start head_read_image(struct cursor *in, uint32_t number);

void head_put_image_end(struct buffer *head, uint32_t image, const struct image_end *end);
struct image_end head_read_image_end(struct cursor *in, uint32_t *image);

void head_put_thread(struct buffer *head, const struct thread_start *thread);
struct thread_start head_read_thread(struct cursor *in, uint32_t number);

void head_put_module(struct buffer *head, const struct module *module);
struct module head_read_module(struct cursor *in);

void head_put_mapping(struct buffer *head, const struct mapping *mapping);
struct mapping head_read_mapping(struct cursor *in);

void head_put_view_change(struct buffer *head, const struct view_change *change);
struct view_change head_read_view_change(struct cursor *in);

void head_put_note(struct buffer *head, const struct note *note);
struct note head_read_note(struct cursor *in);

void head_put_site(struct buffer *head, const struct site *site);
struct site head_read_site(struct cursor *in);

void head_put_chunk(struct buffer *head, const struct chunk_head *chunk);
struct chunk_head head_read_chunk(struct cursor *in);

#endif
