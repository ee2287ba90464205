/* loaded_modules.c: to run on huge pages, a program copies its code to other memory and puts that in the
 * code's place. Its other segments stay mapped from the file, and tell whose code it is. */
#include "record/code/space/loaded_modules.h"

#include <unistd.h>

#include "guest/abi/file_key.h"
#include "guest/abi/protocol.h"
#include "record/code/space/mapped_file.h"
#include "record/os/machine.h"

struct loaded_module {
    struct found_file found;
    uint64_t bias, code_address;
    struct area area;  /* Only its device and inode count. */
    bool is_unwatched; /* The runtime may not report its unmapping, since it knows none of its code. */
};

struct loaded_modules {
    struct modules *modules;
    struct writer *writer;
    GArray *all, *images;
};

static struct loaded_module *module_at(const struct loaded_modules *loaded, guint index)
{
    return &g_array_index(loaded->all, struct loaded_module, index);
}

static const struct area *area_at(const struct areas *areas, guint index)
{
    return &g_array_index(areas->list, struct area, index);
}

static uint64_t start_of(const struct loaded_module *module)
{
    return elf_file_module(module->found.file->elf)->start + module->bias;
}

static uint64_t end_of(const struct loaded_module *module)
{
    return elf_file_module(module->found.file->elf)->end + module->bias;
}

static bool overlaps(const struct loaded_module *module, uint64_t start, uint64_t end)
{
    return start < end_of(module) && end > start_of(module);
}

struct loaded_modules *loaded_modules_new(struct modules *modules, struct writer *writer)
{
    struct loaded_modules *loaded = g_new(struct loaded_modules, 1);
    *loaded =
        (struct loaded_modules){modules, writer, g_array_new(false, false, sizeof(struct loaded_module)),
                                g_array_new(false, false, sizeof(uint32_t))};
    return loaded;
}

struct loaded_modules *loaded_modules_fork(const struct loaded_modules *parent)
{
    struct loaded_modules *loaded = loaded_modules_new(parent->modules, parent->writer);
    g_array_append_vals(loaded->all, parent->all->data, parent->all->len);
    return loaded;
}

void loaded_modules_free(struct loaded_modules *loaded)
{
    g_array_unref(loaded->all);
    g_array_unref(loaded->images);
    g_free(loaded);
}

static void write_mapping(const struct loaded_modules *loaded, uint32_t image,
                          const struct loaded_module *module, bool is_loaded)
{
    writer_add_mapping(loaded->writer, &(struct mapping){image, module->found.file->id, module->bias,
                                                         machine_ticks(), is_loaded});
}

static void write_mappings(const struct loaded_modules *loaded, const struct loaded_module *module,
                           bool is_loaded)
{
    for (guint i = 0; i < loaded->images->len; i++)
        write_mapping(loaded, g_array_index(loaded->images, uint32_t, i), module, is_loaded);
}

void loaded_modules_add_image(struct loaded_modules *loaded, uint32_t image)
{
    g_array_append_val(loaded->images, image);
    for (guint i = 0; i < loaded->all->len; i++)
        write_mapping(loaded, image, module_at(loaded, i), true);
}

void loaded_modules_remove_image(struct loaded_modules *loaded, uint32_t image)
{
    for (guint i = loaded->images->len; i-- > 0;)
        if (g_array_index(loaded->images, uint32_t, i) == image)
            g_array_remove_index_fast(loaded->images, i);
}

static void load(struct loaded_modules *loaded, const struct loaded_module *module)
{
    for (guint i = 0; i < loaded->all->len; i++) {
        struct loaded_module *known = module_at(loaded, i);
        if (known->found.file == module->found.file && known->bias == module->bias) {
            known->is_unwatched &= module->is_unwatched;
            return;
        }
    }
    g_array_append_vals(loaded->all, module, 1);
    write_mappings(loaded, module, true);
}

static void unload(struct loaded_modules *loaded, guint index)
{
    write_mappings(loaded, module_at(loaded, index), false);
    g_array_remove_index(loaded->all, index);
}

/* An area of the module's file that reaches outside the range; or NULL. */
static const struct area *other_part(const struct loaded_module *module, const struct areas *areas,
                                     uint64_t start, uint64_t end)
{
    for (guint i = 0; i < areas->list->len; i++) {
        const struct area *area = area_at(areas, i);
        if (areas_share_file(area, &module->area) && overlaps(module, area->start, area->end) &&
            (area->start < start || area->end > end))
            return area;
    }
    return NULL;
}

static void unload_vanished(struct loaded_modules *loaded, const struct areas *areas)
{
    for (guint i = loaded->all->len; i-- > 0;)
        if (module_at(loaded, i)->is_unwatched && !other_part(module_at(loaded, i), areas, 0, 0))
            unload(loaded, i);
}

static bool is_cut(const struct loaded_module *module, uint64_t start, uint64_t end)
{
    return overlaps(module, start, end) && (start > start_of(module) || end < end_of(module));
}

bool loaded_modules_are_cut(const struct loaded_modules *loaded, uint64_t start, uint64_t end)
{
    for (guint i = 0; i < loaded->all->len; i++)
        if (is_cut(module_at(loaded, i), start, end))
            return true;
    return false;
}

void loaded_modules_unmap(struct loaded_modules *loaded, const struct areas *areas, uint64_t start,
                          uint64_t end)
{
    for (guint i = loaded->all->len; i-- > 0;) {
        struct loaded_module *module = module_at(loaded, i);
        if (module->code_address < start || module->code_address >= end)
            continue;
        module->is_unwatched = true;
        if (!areas || !is_cut(module, start, end) || !other_part(module, areas, start, end))
            unload(loaded, i);
    }
}

static bool find_bias(struct loaded_module *module, const struct areas *areas, const struct area *area)
{
    g_autoptr(GArray) pages = g_array_new(false, false, sizeof(struct mapped_page));
    g_array_append_vals(pages, &(struct mapped_page){area->start, area->file_offset}, 1);
    for (guint i = 0; i < areas->list->len; i++)
        if (areas_share_file(area_at(areas, i), area))
            g_array_append_vals(
                pages, &(struct mapped_page){area_at(areas, i)->start, area_at(areas, i)->file_offset}, 1);
    return elf_file_bias(module->found.file->elf, (const struct mapped_page *)pages->data, pages->len,
                         &module->bias);
}

/* A file that is out of reach may have been met before it was deleted. */
static bool find_module(struct loaded_modules *loaded, const struct process_view *view,
                        const struct area *area, struct loaded_module *module)
{
    *module =
        (struct loaded_module){modules_find(loaded->modules, view->tid, area), .code_address = area->start,
                               .area = {.device = area->device, .inode = area->inode}};
    for (guint i = 0; !module->found.file && i < loaded->all->len; i++)
        if (areas_share_file(&module_at(loaded, i)->area, area))
            module->found = module_at(loaded, i)->found;
    if (!module->found.file)
        module->found = modules_find_in_memory(loaded->modules, view, area);
    return module->found.file && module->found.file->elf && find_bias(module, view->areas, area);
}

/* Relocations and breakpoints may have changed a few bytes. */
static bool holds_file_page(const struct process_view *view, int fd, uint64_t file_offset, uint64_t guest_pc)
{
    enum { COMPARED_BYTES = 64 };
    uint8_t stored[COMPARED_BYTES], live[COMPARED_BYTES];
    size_t size = MIN(COMPARED_BYTES, page_end(guest_pc) - guest_pc), differences = 0;
    if (pread(fd, stored, size, (off_t)file_offset) != (ssize_t)size ||
        pread(view->memory_fd, live, size, (off_t)guest_pc) != (ssize_t)size)
        return false;
    for (size_t i = 0; i < size; i++)
        differences += stored[i] != live[i];
    return differences <= size / 4;
}

static bool is_copy_of(const struct loaded_module *module, const struct process_view *view,
                       const struct area *area, uint64_t guest_pc)
{
    uint64_t file_offset = 0;
    if (areas_share_file(&module->area, area) ||
        !elf_file_code_offset(module->found.file->elf, guest_pc - module->bias, &file_offset))
        return false;
    const struct area *part = other_part(module, view->areas, 0, 0);
    int fd = part ? mapped_file_open(view->tid, part) : -1;
    if (fd < 0)
        return part != NULL;
    bool is_same = holds_file_page(view, fd, file_offset, guest_pc);
    close(fd);
    return is_same;
}

/* The next file above the area, if that is mapped from its middle: its first segments are then missing. */
static const struct area *later_segment(const struct areas *areas, const struct area *area)
{
    for (const struct area *next = area + 1; next < area_at(areas, areas->list->len); next++)
        if (next->inode && !areas_share_file(next, area))
            return next->file_offset && !next->shared ? next : NULL;
    return NULL;
}

static bool find_original(struct loaded_modules *loaded, const struct process_view *view,
                          const struct area *area, uint64_t guest_pc, struct loaded_module *module)
{
    if (area->inode && !g_str_has_suffix(area->name, DELETED_MARK))
        return false;
    for (guint i = 0; i < loaded->all->len; i++) {
        *module = *module_at(loaded, i);
        if (overlaps(module, guest_pc, guest_pc + 1) && is_copy_of(module, view, area, guest_pc))
            return true;
    }
    const struct area *later = later_segment(view->areas, area);
    return later && find_module(loaded, view, later, module) && is_copy_of(module, view, area, guest_pc);
}

bool loaded_modules_identify(struct loaded_modules *loaded, const struct process_view *view,
                             const struct area *area, uint64_t guest_pc, struct placed_module *out)
{
    unload_vanished(loaded, view->areas);
    struct loaded_module module;
    bool is_copy = find_original(loaded, view, area, guest_pc, &module);
    if (!is_copy && !find_module(loaded, view, area, &module))
        return false;
    load(loaded, &module);
    *out = modules_place(loaded->modules, &module.found, module.bias, is_copy ? NULL : area);
    return true;
}

void loaded_modules_notice(struct loaded_modules *loaded, const struct process_view *view,
                           const struct area *area)
{
    unload_vanished(loaded, view->areas);
    struct loaded_module module;
    if (!find_module(loaded, view, area, &module))
        return;
    module.is_unwatched = true;
    load(loaded, &module);
}

bool loaded_modules_can_wait(const char *path)
{
    return g_str_has_prefix(path, "/usr/lib") || g_str_has_prefix(path, "/lib");
}

void loaded_modules_notice_all(struct loaded_modules *loaded, const struct process_view *view)
{
    for (guint i = 0; i < view->areas->list->len; i++) {
        const struct area *area = area_at(view->areas, i);
        if (area->executable && area->name[0] == '/' && !loaded_modules_can_wait(area->name))
            loaded_modules_notice(loaded, view, area);
    }
}
