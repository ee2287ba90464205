#include "symbols/elf/identity.h"

#include <glib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "symbols/elf/debug_file.h"
#include "symbols/elf/held_files.h"

static bool read_digest(int fd, XXH128_canonical_t *digest)
{
    enum { PART_BYTES = 1 << 16 };
    g_autofree uint8_t *part = g_malloc(PART_BYTES);
    XXH3_state_t *state = XXH3_createState();
    g_assert(state);
    XXH3_128bits_reset(state);
    ssize_t size = 0;
    for (off_t at = 0; (size = pread(fd, part, PART_BYTES, at)) > 0; at += size)
        XXH3_128bits_update(state, part, (size_t)size);
    XXH128_canonicalFromHash(digest, XXH3_128bits_digest(state));
    XXH3_freeState(state);
    return size == 0;
}

void identity_read(Elf *elf, int fd, struct module *module)
{
    debug_file_read_build_id(elf, module);
    XXH128_canonical_t digest;
    module->has_digest = !module->build_id_bytes && fd >= 0 && read_digest(fd, &digest);
    if (module->has_digest)
        memcpy(module->digest, &digest, sizeof module->digest);
}

bool identity_is_known(const struct module *module)
{
    return module->build_id_bytes || module->has_digest;
}

char *identity_text(const struct module *module)
{
    const uint8_t *bytes = module->has_digest ? module->digest : module->build_id;
    size_t size_bytes = module->has_digest ? sizeof module->digest : module->build_id_bytes;
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < size_bytes; i++)
        g_string_append_printf(text, "%02x", bytes[i]);
    return g_string_free(text, false);
}

/* Returns `fd`, or closes it. */
static int keep_if_same(int fd, const struct module *module)
{
    XXH128_canonical_t digest;
    if (fd < 0 ||
        (module->has_digest ? read_digest(fd, &digest) && memcmp(&digest, module->digest, sizeof digest) == 0
                            : debug_file_has_build_id(fd, module)))
        return fd;
    close(fd);
    return -1;
}

/* A held file comes first, since the one at the path may have been stripped since. */
int identity_open(const struct module *module)
{
    if (!identity_is_known(module) || module->path[0] != '/')
        return -1;
    elf_version(EV_CURRENT);
    int fd = keep_if_same(held_files_open(module), module);
    return fd >= 0 ? fd : keep_if_same(debug_file_open_regular(module->path), module);
}
