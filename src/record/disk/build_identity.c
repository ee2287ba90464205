#include "record/disk/build_identity.h"

#include <link.h>

static void put_build_id(struct buffer *out, struct cursor notes, size_t alignment)
{
    while (cursor_left(&notes) >= sizeof(Elf64_Nhdr) && !notes.failed) {
        const Elf64_Nhdr *note = (const Elf64_Nhdr *)notes.at;
        cursor_take(&notes, (sizeof *note + note->n_namesz + alignment - 1) & -alignment);
        struct cursor id = cursor_take(&notes, (note->n_descsz + alignment - 1) & -alignment);
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof ELF_NOTE_GNU && !notes.failed)
            buffer_put(out, id.at, cursor_left(&id));
    }
}

/* The program comes first, and has no name. */
static int put_object(struct dl_phdr_info *object, G_GNUC_UNUSED size_t size_bytes, void *context)
{
    struct buffer *out = context;
    size_t before = out->size;
    for (const Elf64_Phdr *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++)
        if (segment->p_type == PT_NOTE)
            put_build_id(out,
                         cursor_over((const uint8_t *)object->dlpi_addr + segment->p_vaddr, segment->p_memsz),
                         MAX(segment->p_align, sizeof(Elf64_Word)));
    return out->size == before && !object->dlpi_name[0];
}

bool build_identity_put(struct buffer *out)
{
    return dl_iterate_phdr(put_object, out) == 0;
}
