/* script.c: the real server loop runs, and the program takes a step whenever the server sleeps. */
#include "script.h"

#include "record/code/retired_caches.h"
#include "record/code/space/modules.h"
#include "record/drain/drain.h"
#include "record/os/machine.h"
#include "record/server/process.h"
#include "record/watch/process_watch.h"
#include "stand_ins.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct family *family;
static const uint8_t *script, *script_end;

static void scribble(void *memory, size_t memory_bytes, const struct script_step *step, const uint8_t *data)
{
    size_t offset = step->place % memory_bytes;
    memcpy((uint8_t *)memory + offset, data, MIN(step->size, memory_bytes - offset));
}

static void call_server(const struct served_thread *thread)
{
    family->control->ready_slots[thread->slot_index / 64] |= UINT64_C(1) << thread->slot_index % 64;
}

static void take_thread_step(struct served_thread *thread, const struct script_step *step,
                             const uint8_t *data)
{
    struct thread_slot *slot = thread->slot;
    unsigned place = slot->progress / 2 % BUFFER_COUNT;
    uint8_t *buffer = (uint8_t *)slot + PAGE_BYTES + (size_t)place * BUFFER_STRIDE;
    switch (step->kind % STEP_KINDS) {
    case STEP_SCRIBBLE_SLOT:
        scribble(slot, PAGE_BYTES, step, data);
        break;
    case STEP_SCRIBBLE_BUFFER:
        scribble(buffer, BUFFER_STRIDE, step, data);
        break;
    case STEP_FILL_BUFFER:
        for (size_t at = step->place; step->size && at <= UINT16_MAX; at += step->size)
            memcpy(buffer + at, data, step->size);
        break;
    case STEP_REQUEST:
        slot->request = (struct guest_request){0};
        memcpy(&slot->request, data, MIN(step->size, sizeof slot->request));
        slot->has_request = true;
        call_server(thread);
        break;
    case STEP_PUBLISH:
        slot->published = slot->ring_address + (uint64_t)place * BUFFER_STRIDE + step->place;
        break;
    case STEP_SUBMIT:
        slot->buffers[place].used_bytes = step->place;
        slot->progress += 2;
        call_server(thread);
        break;
    case STEP_FLUSH:
        stream_flush(thread->stream);
        break;
    case STEP_END_THREAD:
        thread_end(thread);
        break;
    case STEP_DIE:
        process_watch_post(family->recorder->process_watch, thread->process->watch, MAIL_DIED);
        break;
    default:
        process_watch_post(family->recorder->process_watch, thread->process->watch, MAIL_EXECED);
    }
}

static void take_step(const struct script_step *step, const uint8_t *data)
{
    struct served_thread *thread =
        slot_table_thread(&family->slots, step->slot_index % slot_table_end(&family->slots));
    switch (step->kind % STEP_KINDS) {
    case STEP_SCRIBBLE_CONTROL:
        scribble(family->control, CONTROL_BYTES, step, data);
        break;
    case STEP_SCRIBBLE_CODE:
        program_write(code_address(step->place), data, step->size);
        break;
    case STEP_WAIT:
        program_wait(step->place * NS_A_MILLISECOND);
        g_usleep(100); /* The workers may catch up. */
        break;
    case STEP_RELEASE:
        recorder_release(family->recorder);
        break;
    default:
        if (thread)
            take_thread_step(thread, step, data);
    }
}

/* When the script is over, the processes die. */
static void take_next_step(void)
{
    struct script_step step;
    if ((size_t)(script_end - script) < sizeof step) {
        struct served_process *process = family->processes.head->data;
        (process->pid ? process_died : process_abandon)(process);
        return;
    }
    memcpy(&step, script, sizeof step);
    const uint8_t *data = script + sizeof step;
    step.size = MIN(step.size, script_end - data);
    script = data + step.size;
    take_step(&step, data);
}

static struct shared_file make_shared_file(uint64_t size_bytes, size_t start_bytes)
{
    int fd = memfd_create("shared", MFD_CLOEXEC);
    int error = ftruncate(fd, (off_t)size_bytes);
    void *start = mmap(NULL, start_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    g_assert(error == 0 && start != MAP_FAILED);
    close(fd);
    return (struct shared_file){.start = start, .start_bytes = start_bytes, .guest_fd = -1};
}

static void start_family(struct recorder *recorder)
{
    struct family_memory memory = {.code =
                                       make_shared_file(arena_file_offset(MAX_ARENAS), RUNTIME_CODE_BYTES),
                                   .data = make_shared_file(slot_file_offset(MAX_SLOTS), CONTROL_BYTES),
                                   .runtime_address = RUNTIME_ADDRESS};
    struct image_start image = {.parent = NO_IMAGE,
                                .origin = ORIGIN_EXEC,
                                .pid = getpid(),
                                .ppid = getpid(),
                                .exe = "program",
                                .argv = (const char *[]){"program", NULL}};
    family = family_new(recorder, &memory,
                        &(struct runtime_config){.selected = true, .logs = true, .tracks_memory = true},
                        image.exe);
    thread_begin(thread_reserve(process_start(family, &image, NULL, image.pid)), image.pid);
}

static void check_warning(const char *text)
{
    g_assert(*text);
}

/* The workers and their encoders are kept from input to input, as they are from family to family. */
static struct recorder *prepare_recorder(unsigned settings, struct writer *writer)
{
    static struct record_options options = {.compression = COMPRESSION_FAST,
                                            .listener.warning = check_warning};
    static struct recorder recorder;
    options.detail = settings & SETTING_FLOW ? DETAIL_FLOW : DETAIL_FULL;
    options.address_mode = settings & SETTING_PLAIN ? ADDRESSES_PLAIN : ADDRESSES_DERIVED;
    if (recorder.options) {
        recorder.hooks = hooks_new(&options, writer);
        recorder.modules = modules_new(writer, recorder.hooks, NULL);
        recorder.retired = retired_caches_new();
    } else {
        recorder_init(&recorder, &options, NULL, &stand_in_follower, writer, NULL);
    }
    recorder.sink.writer = writer;
    recorder.releasing = false;
    return &recorder;
}

void script_play(const uint8_t *bytes, size_t size_bytes, struct writer *writer)
{
    unsigned settings = bytes[0];
    script = bytes + 1;
    script_end = bytes + size_bytes;
    program_start(settings, take_next_step);
    struct recorder *recorder = prepare_recorder(settings, writer);
    start_family(recorder);
    family_serve(family);
    g_assert(!process_watch_describe(recorder->process_watch));
    retired_caches_free(g_steal_pointer(&recorder->retired));
    modules_free(g_steal_pointer(&recorder->modules));
    hooks_free(g_steal_pointer(&recorder->hooks));
    program_end();
}
