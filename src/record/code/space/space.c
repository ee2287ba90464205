/* space.c: code in a private, unwritable mapping of an ELF file changes only by a system call that the
 * runtime sees, unless the file is also mapped shared. All other code is changeable, and is cut into small
 * regions so that a JIT's change of protection forgets little. It has to be compared as it runs, unless it is
 * private, unwritable and without a file.
 */
#include "record/code/space/space.h"

#include "guest/abi/file_key.h"
#include "record/code/space/forgotten_regions.h"
#include "record/code/space/loaded_modules.h"
#include "record/code/space/space_files.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CHANGEABLE_REGION_BYTES = 256 << 10, WINDOW_BYTES = 1024, VSYSCALL_SPACING = 1024 };

#define VSYSCALL_PAGE UINT64_C(0xffffffffff600000)

struct used_region {
    struct region *region;
    uint32_t offered[MODES]; /* How many of its offers the runtime has had. */
    struct code_file *file;  /* Unless it is changeable, or has none. */
    bool is_stale;
};

struct code_space {
    unsigned references;
    struct space_services services;
    GArray *regions;
    struct forgotten_regions forgotten;
    struct loaded_modules *modules;
    struct generated_names *names, *parent_names; /* The first comes with the first image. */
    struct space_files files;
    bool has_unnamed_code;
    struct areas seen; /* As the current request has read them; or all zeros. */
    /* The changeable code read for the current request. */
    uint64_t window_start;
    size_t window_bytes;
    bool has_sample;
    uint8_t window[WINDOW_BYTES];
};

static void stop_using(void *used)
{
    region_release(((struct used_region *)used)->region);
    code_file_release(((struct used_region *)used)->file);
}

static struct used_region *used_at(const struct code_space *space, unsigned index)
{
    return &g_array_index(space->regions, struct used_region, index);
}

static struct code_space *allocate(const struct space_services *services)
{
    struct code_space *space = g_new0(struct code_space, 1);
    space->references = 1;
    space->services = *services;
    space->regions = g_array_new(false, false, sizeof(struct used_region));
    g_array_set_clear_func(space->regions, stop_using);
    space->files = SPACE_FILES_NONE;
    return space;
}

struct code_space *space_new(const struct space_services *services, pid_t tid)
{
    struct code_space *space = allocate(services);
    space->modules = loaded_modules_new(services->modules, services->writer);
    space_set_reader(space, tid, NULL, 0);
    return space;
}

struct code_space *space_fork(const struct code_space *parent)
{
    struct code_space *space = allocate(&parent->services);
    g_array_append_vals(space->regions, parent->regions->data, parent->regions->len);
    for (unsigned i = 0; i < space->regions->len; i++) {
        region_share(used_at(space, i)->region);
        code_file_share(used_at(space, i)->file);
    }
    space->forgotten.has_lost_one = parent->forgotten.has_lost_one;
    space->modules = loaded_modules_fork(parent->modules);
    space->parent_names = generated_names_share(parent->names);
    return space;
}

struct code_space *space_share(struct code_space *space)
{
    space->references++;
    return space;
}

static void forget_seen(struct code_space *space)
{
    if (space->seen.list)
        procfs_clear_areas(&space->seen);
    space->seen = (struct areas){0};
}

void space_release(struct code_space *space)
{
    g_assert(space->references > 0);
    if (--space->references > 0)
        return;
    space_files_close(&space->files);
    g_array_free(space->regions, true);
    forget_seen(space);
    forgotten_regions_clear(&space->forgotten);
    loaded_modules_free(space->modules);
    if (space->names)
        generated_names_finish(space->names);
    generated_names_release(space->names);
    generated_names_release(space->parent_names);
    g_free(space);
}

void space_add_image(struct code_space *space, const struct named_process *process)
{
    loaded_modules_add_image(space->modules, process->image);
    if (!space->names)
        space->names = generated_names_new(process, space->parent_names, space->services.writer,
                                           space->services.code_watch);
}

void space_remove_image(struct code_space *space, uint32_t image)
{
    loaded_modules_remove_image(space->modules, image);
}

void space_set_reader(struct code_space *space, pid_t tid, const uint8_t *sample, size_t sample_bytes)
{
    space_files_begin_request(&space->files, tid);
    forget_seen(space);
    g_assert(sample_bytes <= sizeof space->window);
    space->has_sample = sample_bytes > 0;
    space->window_bytes = sample_bytes;
    if (space->has_sample)
        memcpy(space->window, sample, sample_bytes);
}

void space_end_request(struct code_space *space)
{
    space_files_end_request(&space->files);
}

bool space_read_areas(struct code_space *space, struct areas *areas)
{
    return space_files_read_areas(&space->files, areas);
}

bool space_has_unnamed_code(const struct code_space *space)
{
    return space->has_unnamed_code;
}

struct generated_names *space_generated_names(struct code_space *space)
{
    if (space->names && generated_names_want_areas(space->names)) {
        struct areas areas;
        space_read_areas(space, &areas);
        generated_names_see_areas(space->names, &areas);
        procfs_clear_areas(&areas);
    }
    return space->names;
}

bool space_has_generated_names(const struct code_space *space)
{
    return generated_names_exist(space->names);
}

static struct region *changeable_region(struct code_space *space, uint64_t guest_pc, const struct area *area,
                                        uint64_t fetch_end, struct placed_module module, bool is_compared)
{
    uint64_t part = guest_pc & -(uint64_t)CHANGEABLE_REGION_BYTES;
    uint64_t end = area->end - part < CHANGEABLE_REGION_BYTES ? area->end : part + CHANGEABLE_REGION_BYTES;
    module.segment = module.translations = NULL;
    struct region *fresh = region_new(MAX(area->start, part), end,
                                      MIN(fetch_end, end + INSTRUCTION_MAX_BYTES - 1), true, module);
    fresh->is_compared = is_compared;
    return forgotten_regions_take(&space->forgotten, fresh, guest_pc);
}

static bool is_protected(const struct area *area)
{
    return !area->writable && !area->shared && !area->inode;
}

/* Related processes that both flip protections would lose a region each time, so they compare instead. A ring
 * can write to pages that it has pinned, and an instruction may reach into the next area. */
static bool must_compare(const struct code_space *space, const struct area *area, const struct area *next)
{
    if (!is_protected(area) || !area->readable)
        return !is_protected(area);
    return space->forgotten.has_lost_one || code_watch_has_rings(space->services.code_watch) ||
           (next && next->executable && !is_protected(next));
}

/* Returns whether all changes to the file will be reported, and then holds it. */
static bool watch_file(struct code_space *space, const struct area *area, uint64_t file_key,
                       struct code_file **file)
{
    if (file_key < FILE_FIRST_KEY)
        return file_key == FILE_UNKNOWN;
    *file = code_watch_hold(space->services.code_watch, file_key);
    if (code_watch_is_aliased(space->services.code_watch, file_key, area))
        code_file_release(g_steal_pointer(file));
    return *file;
}

static struct used_region region_from_area(struct code_space *space, uint64_t guest_pc,
                                           const struct areas *areas, const struct area *area)
{
    const struct area *next = procfs_find_area(areas, area->end, area->end + 1);
    uint64_t fetch_end = area->end + (next && next->executable ? INSTRUCTION_MAX_BYTES - 1 : 0);
    struct placed_module module = {.id = NO_MODULE};
    const struct process_view view = {space->files.tid, space->files.memory_fd, areas};
    bool in_module = loaded_modules_identify(space->modules, &view, area, guest_pc, &module);
    struct used_region used = {0};
    bool is_fixed =
        !area->writable && !area->shared &&
        (in_module ? watch_file(space, area, module.file_key, &used.file) : area->start == VSYSCALL_PAGE);
    used.region = is_fixed ? region_new(area->start, area->end, fetch_end, false, module)
                           : changeable_region(space, guest_pc, area, fetch_end, module,
                                               must_compare(space, area, next));
    return used;
}

static struct region *discover(struct code_space *space, uint64_t guest_pc, struct guest_reply *refusal)
{
    struct areas areas;
    struct used_region used = {0};
    if (!space_read_areas(space, &areas)) {
        space->has_unnamed_code |= space->has_sample;
        if (space->has_sample)
            used.region = changeable_region(space, guest_pc, &(struct area){.end = UINT64_MAX}, UINT64_MAX,
                                            (struct placed_module){.id = NO_MODULE}, true);
        *refusal = (struct guest_reply){.kind = REPLY_SAMPLE, .address = guest_pc};
    } else {
        const struct area *area = procfs_find_area(&areas, guest_pc, guest_pc + 1);
        if (area && area->executable)
            used = region_from_area(space, guest_pc, &areas, area);
        *refusal = (struct guest_reply){.kind = area ? REPLY_FORBIDDEN : REPLY_UNMAPPED, .address = guest_pc};
    }
    forget_seen(space);
    space->seen = areas;
    if (used.region)
        g_array_append_val(space->regions, used);
    return used.region;
}

void space_notice_file(struct code_space *space, uint64_t address)
{
    struct areas areas;
    space_read_areas(space, &areas);
    const struct area *area = procfs_find_area(&areas, address, address + 1);
    if (area && area->executable)
        loaded_modules_notice(space->modules,
                              &(struct process_view){space->files.tid, space->files.memory_fd, &areas}, area);
    procfs_clear_areas(&areas);
}

void space_notice_files(struct code_space *space, const struct areas *areas)
{
    loaded_modules_notice_all(space->modules,
                              &(struct process_view){space->files.tid, space->files.memory_fd, areas});
}

static struct used_region *find_used(const struct code_space *space, uint64_t guest_pc)
{
    for (unsigned i = 0; i < space->regions->len; i++) {
        struct used_region *used = used_at(space, i);
        if (guest_pc >= used->region->start && guest_pc < used->region->end)
            return used;
    }
    return NULL;
}

struct region *space_known_region(const struct code_space *space, uint64_t guest_pc)
{
    const struct used_region *used = find_used(space, guest_pc);
    return used ? used->region : NULL;
}

bool space_has_region(const struct code_space *space, const struct region *region)
{
    return space_known_region(space, region->start) == region ||
           forgotten_regions_have(&space->forgotten, region);
}

void space_replace_region(struct code_space *space, uint64_t guest_pc, struct region *region)
{
    struct used_region *used = find_used(space, guest_pc);
    g_assert(used);
    region_release(used->region);
    *used =
        (struct used_region){.region = region_share(region), .file = used->file, .is_stale = used->is_stale};
}

uint32_t space_take_offers(struct code_space *space, uint64_t guest_pc, unsigned mode, struct offer *offers)
{
    struct used_region *used = find_used(space, guest_pc);
    g_assert(used && mode < MODES);
    const struct buffer *all = &used->region->offers[mode];
    used->offered[mode] =
        MIN(used->offered[mode], all->size / sizeof *offers); /* Another may have renewed them. */
    uint32_t count = MIN(all->size / sizeof *offers - used->offered[mode], MAX_OFFERS);
    if (count)
        memcpy(offers, (const struct offer *)all->bytes + used->offered[mode], count * sizeof *offers);
    used->offered[mode] += count;
    return count;
}

struct region *space_region(struct code_space *space, uint64_t guest_pc, struct guest_reply *refusal)
{
    if (space->has_sample)
        space->window_start = guest_pc;
    struct region *region = space_known_region(space, guest_pc);
    if (!region)
        region = discover(space, guest_pc, refusal);
    if (region && space->files.memory_fd < 0 && !space->has_sample) {
        *refusal = (struct guest_reply){.kind = REPLY_SAMPLE, .address = guest_pc};
        return NULL;
    }
    return region;
}

/* A page that is executable can still be out of our reach: it lies beyond its file's end, or is a guard page,
 * or the program supplies it through userfaultfd. Only the program's own access tells which. */
struct guest_reply space_explain_unreadable(struct code_space *space, const struct region *region,
                                            uint64_t address)
{
    struct areas areas;
    bool is_known = space_read_areas(space, &areas) && space->files.memory_fd >= 0;
    const struct area *area = procfs_find_area(&areas, address, address + 1);
    struct guest_reply reply = {.kind = area ? REPLY_FORBIDDEN : REPLY_UNMAPPED, .address = address};
    if (!is_known || (area && area->executable)) /* What follows a region may have become executable since. */
        reply.kind = address < region->fetch_end ? REPLY_SAMPLE : REPLY_FORGET;
    procfs_clear_areas(&areas);
    return reply;
}

void space_forget(struct code_space *space, uint64_t start, uint64_t end, bool unmapping)
{
    for (unsigned i = space->regions->len; i-- > 0;) {
        struct region *region = used_at(space, i)->region;
        if (region->start >= end || region->fetch_end <= start)
            continue;
        if (space->names && region->changeable && !used_at(space, i)->is_stale)
            generated_names_note_change(space->names, region->start, region->end);
        if (region->changeable && !region->is_abandoned)
            forgotten_regions_add(&space->forgotten, region);
        g_array_remove_index(space->regions, i);
    }
    if (!unmapping)
        return;
    struct areas areas;
    bool is_partial = loaded_modules_are_cut(space->modules, start, end);
    if (is_partial)
        space_read_areas(space, &areas);
    loaded_modules_unmap(space->modules, is_partial ? &areas : NULL, start, end);
    if (is_partial)
        procfs_clear_areas(&areas);
}

static void mark_renamed(void *context, uint64_t start, uint64_t end)
{
    const struct code_space *space = context;
    for (unsigned i = 0; i < space->regions->len; i++) {
        struct used_region *used = used_at(space, i);
        used->is_stale |= used->region->changeable && used->region->start < end && used->region->end > start;
    }
}

bool space_mark_changed(struct code_space *space, const struct code_change *change)
{
    if (space->names)
        generated_names_see_write(space->names, change->file_key, mark_renamed, space);
    for (unsigned i = 0; i < space->regions->len; i++) {
        struct used_region *used = used_at(space, i);
        const struct region *region = used->region;
        bool is_hit = change->file_key == FILE_UNKNOWN
                          ? region->start < change->end && region->fetch_end > change->start
                          : region->module.file_key == change->file_key;
        used->is_stale |= is_hit && !region->is_compared;
    }
    return space_stale_region(space);
}

void space_drop_generated_code(struct code_space *space)
{
    for (unsigned i = 0; i < space->regions->len; i++) {
        struct used_region *used = used_at(space, i);
        struct region *old = used->region;
        if (!old->changeable)
            continue;
        /* A process that sleeps may take long to forget it, so an empty one stands in. */
        *used = (struct used_region){region_new(old->start, old->end, old->fetch_end, true, old->module),
                                     .is_stale = true};
        used->region->is_abandoned = true;
        region_release(old);
    }
    forgotten_regions_clear(&space->forgotten);
    if (space->names)
        generated_names_drop_blocks(space->names);
}

static bool is_all_mapped(const struct areas *areas, uint64_t start, uint64_t end)
{
    for (const struct area *area; start < end && (area = procfs_find_area(areas, start, start + 1));)
        start = area->end;
    return start >= end;
}

/* MADV_DONTFORK leaves a hole, and MADV_WIPEONFORK zeroes memory that has no file. */
void space_mark_lost_in_fork(struct code_space *space)
{
    struct areas areas;
    space_read_areas(space, &areas);
    for (unsigned i = 0; i < space->regions->len; i++) {
        struct used_region *used = used_at(space, i);
        const struct region *region = used->region;
        used->is_stale |= !is_all_mapped(&areas, region->start, region->fetch_end) ||
                          (!region->is_compared && region->module.id == NO_MODULE);
    }
    procfs_clear_areas(&areas);
}

const struct region *space_stale_region(const struct code_space *space)
{
    for (unsigned i = 0; i < space->regions->len; i++)
        if (used_at(space, i)->is_stale)
            return used_at(space, i)->region;
    return NULL;
}

bool space_is_free(struct code_space *space, uint64_t start, uint64_t end)
{
    if (!space->seen.list)
        space_read_areas(space, &space->seen);
    return !procfs_find_area(&space->seen, start, end);
}

/* The kernel emulates the vsyscall page, which holds no real code. Each entry stands for: mov eax, NUMBER ;
 * syscall ; ret */
static size_t read_vsyscall_page(uint8_t *page)
{
    static const uint16_t calls[] = {SYS_gettimeofday, SYS_time, SYS_getcpu};
    memset(page, 0xf4, PAGE_BYTES); /* hlt */
    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++) {
        const uint8_t code[] = {0xb8, calls[i] & 0xff, calls[i] >> 8, 0, 0, 0x0f, 0x05, 0xc3};
        memcpy(page + i * VSYSCALL_SPACING, code, sizeof code);
    }
    return PAGE_BYTES;
}

size_t space_read_live(struct code_space *space, uint64_t address, uint8_t *bytes, size_t size)
{
    ssize_t got = pread(space->files.memory_fd, bytes, size, (off_t)address);
    return got < 0 ? 0 : (size_t)got;
}

/* Reading a page that the program has never touched would fill it in, where a userfaultfd handler may be
 * meant to. So the window ends with the page of the last byte that is wanted. */
static size_t read_window(struct code_space *space, uint64_t address, uint8_t *bytes, size_t size)
{
    uint64_t offset = address - space->window_start;
    if (!space->has_sample && (offset > space->window_bytes || offset + size > space->window_bytes)) {
        space->window_start = address;
        space->window_bytes = space_read_live(space, address, space->window,
                                              MIN(WINDOW_BYTES, page_end(address + size - 1) - address));
        offset = 0;
    }
    if (offset >= space->window_bytes)
        return 0;
    size = MIN(size, space->window_bytes - offset);
    memcpy(bytes, space->window + offset, size);
    return size;
}

static const uint8_t *cached_page(struct code_space *space, struct region *region, uint64_t address)
{
    uint8_t **page = &region->pages[(address - region->start) / PAGE_BYTES];
    if (*page)
        return *page;
    address &= -(uint64_t)PAGE_BYTES;
    *page = g_malloc(PAGE_BYTES);
    if ((address == VSYSCALL_PAGE ? read_vsyscall_page(*page)
                                  : space_read_live(space, address, *page, PAGE_BYTES)) != PAGE_BYTES)
        g_clear_pointer(page, g_free);
    return *page;
}

bool space_refresh_page(struct code_space *space, struct region *region, uint64_t address)
{
    uint8_t page[PAGE_BYTES];
    address &= -(uint64_t)PAGE_BYTES;
    if (space_read_live(space, address, page, PAGE_BYTES) == PAGE_BYTES)
        return region_note_bytes(region, address, page, PAGE_BYTES);
    g_clear_pointer(&region->pages[(address - region->start) / PAGE_BYTES], g_free);
    return true;
}

bool space_refresh_region(struct code_space *space, struct region *region)
{
    bool has_changed = false;
    for (size_t i = 0; i < region_page_count(region); i++) {
        uint64_t address = region->start + i * PAGE_BYTES;
        if (region->pages[i])
            has_changed |= address >= region->fetch_end || space_refresh_page(space, region, address);
    }
    return has_changed;
}

size_t space_read_code(struct code_space *space, struct region *region, uint64_t address, uint8_t *bytes,
                       size_t size)
{
    size =
        address >= region->start && address < region->fetch_end ? MIN(size, region->fetch_end - address) : 0;
    region->was_sampled |= space->has_sample;
    if (region->changeable || space->has_sample) {
        size = read_window(space, address, bytes, size);
        if (region->changeable)
            region_note_bytes(region, address, bytes, size);
        return size;
    }
    size_t done = 0;
    for (const uint8_t *page; done < size && (page = cached_page(space, region, address + done));) {
        size_t offset = (address + done) % PAGE_BYTES, part = MIN(size - done, PAGE_BYTES - offset);
        memcpy(bytes + done, page + offset, part);
        done += part;
    }
    return done;
}
