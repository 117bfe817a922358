// Finds the simulator and lists its functions.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sw/link/link.h"

const char *link_attribute_folder(void)
{
    const char *folder = getenv(LINK_VARIABLE);

    return folder ? folder : "";
}

static const struct link_state *map_state(void)
{
    static const struct link_state *_Atomic mapped;
    char path[PATH_MAX];

    if (mapped)
        return mapped;
    snprintf(path, sizeof(path), "%s/" LINK_STATE_FILE, link_attribute_folder());
    int file = *link_attribute_folder() ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) {
        errno = ENOSYS;
        return NULL;
    }
    struct link_state *state = mmap(NULL, sizeof(*state), PROT_READ, MAP_SHARED, file, 0);
    close(file);
    if (state == MAP_FAILED)
        return NULL;
    if (state->version != LINK_VERSION) {
        munmap(state, sizeof(*state));
        errno = EPROTO;
        return NULL;
    }
    mapped = state;
    return state;
}

const _Atomic uint64_t *link_map_clock(void)
{
    const struct link_state *state = map_state();

    return state ? (const _Atomic uint64_t *)&state->now_ns : NULL;
}

void link_device_folder(const struct link_function *function, char *path, size_t size)
{
    (void)function;
    snprintf(path, size, "%s", link_attribute_folder());
}

struct link_function *link_list_functions(size_t *count)
{
    const struct link_state *state = map_state();
    struct link_function *functions =
        state ? calloc((size_t)state->nodes * (state->vfs + 1), sizeof(*functions)) : NULL;

    *count = 0;
    for (uint32_t node = state ? state->first_node : 0; functions && node < state->nodes; node++) {
        for (uint32_t number = 0; number <= state->vfs; number++) {
            struct link_function function = {.node = node,
                                             .number = number,
                                             .infiniband = state->infiniband >> node & 1,
                                             .index = (int)*count};

            if (number == 0)
                snprintf(function.name, sizeof(function.name), "hca%u", node);
            else
                snprintf(function.name, sizeof(function.name), "hca%uv%u", node, number - 1);
            if (link_list_shows(getenv("HCA_DEVICES"), function.name))
                functions[(*count)++] = function;
        }
    }
    return functions;
}
