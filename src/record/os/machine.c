#include "record/os/machine.h"

#include <cpuid.h>
#include <glib.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

enum { LEAF_XSTATE = 0xd, CLOCK_TRIES = 4, FIRST_EXTENDED_COMPONENT = 2, COMPONENT_IS_ALIGNED = 2 };

#define LEAF_BRAND 0x80000002U

uint64_t machine_ticks(void)
{
    return __rdtsc();
}

uint64_t machine_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 * NS_A_MILLISECOND + (uint64_t)now.tv_nsec;
}

void machine_clocks(uint64_t *ticks, uint64_t *ns)
{
    uint64_t narrowest = UINT64_MAX;
    for (int i = 0; i < CLOCK_TRIES; i++) {
        uint64_t before = machine_ticks(), now = machine_ns(), width = machine_ticks() - before;
        if (i == 0 || width < narrowest) {
            narrowest = width;
            *ticks = before + width / 2;
            *ns = now;
        }
    }
}

uint64_t machine_memory_bytes(void)
{
    uint64_t size_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    g_autofree char *limit = NULL;
    if (g_file_get_contents("/sys/fs/cgroup/memory.max", &limit, NULL, NULL))
        g_ascii_string_to_unsigned(g_strchomp(limit), 10, 0, size_bytes, &size_bytes, NULL);
    return size_bytes;
}

static void describe_xstate(struct xstate_layout *layout)
{
    uint32_t low, high;
    __asm__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    *layout = (struct xstate_layout){.enabled = (uint64_t)high << 32 | low};
    for (unsigned i = FIRST_EXTENDED_COMPONENT; i < 63; i++) {
        unsigned properties = 0, unused = 0;
        if (!(layout->enabled >> i & 1))
            continue;
        __cpuid_count(LEAF_XSTATE, i, layout->size[i], layout->offset[i], properties, unused);
        if (properties & COMPONENT_IS_ALIGNED)
            layout->aligned |= UINT64_C(1) << i;
    }
}

bool machine_describe(struct recording *recording, GError **error)
{
    unsigned version = 0, unused = 0, features = 0, old_features = 0;
    __cpuid(1, version, unused, features, old_features);
    if (!(features & bit_OSXSAVE))
        return error_set(error, ERROR_UNSUPPORTED,
                         "this processor lacks xsave, which furrow needs to record");
    describe_xstate(&recording->xstate);

    static unsigned brand[13];
    for (size_t i = 0; i < 3; i++)
        __cpuid(LEAF_BRAND + i, brand[4 * i], brand[4 * i + 1], brand[4 * i + 2], brand[4 * i + 3]);
    recording->processor = g_strstrip((char *)brand);
    return true;
}
