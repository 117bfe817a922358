// Finds the kernel driver's devices, and reads their attributes.
#include <arpa/inet.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <net/if.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sw/uverbs/uverbs.h"

#define DEVICES "/sys/class/infiniband/"
#define CHARACTER_DEVICES "/sys/class/infiniband_verbs/uverbs"

bool read_attribute(const char *device, char text[TEXT_BYTES], const char *format, ...)
{
    char path[PATH_MAX];
    const int start = snprintf(path, sizeof(path), "%s%s/", *device == '/' ? "" : DEVICES, device);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(path + start, sizeof(path) - start, format, arguments);
    va_end(arguments);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    const bool found = fgets(text, TEXT_BYTES, file) != NULL;
    fclose(file);
    if (found)
        text[strcspn(text, "\n")] = '\0';
    return found;
}

bool read_gid(const char *device, uint32_t index, uint8_t gid[HCA_GID_BYTES])
{
    char text[TEXT_BYTES];

    return read_attribute(device, text, "ports/%d/gids/%u", PORT, index) &&
           inet_pton(AF_INET6, text, gid) == 1;
}

int link_query_gid(struct link *link, const struct hca_device *device, uint32_t index,
                   uint8_t gid[HCA_GID_BYTES], uint32_t *interface)
{
    const char *name = link->function.name;
    char text[TEXT_BYTES];

    (void)device;
    *interface = read_attribute(name, text, "ports/%d/gid_attrs/ndevs/%u", PORT, index)
                     ? if_nametoindex(text)
                     : 0;
    return read_gid(name, index, gid) ? 0 : EINVAL;
}

void link_device_folder(const struct link_function *function, char *path, size_t size)
{
    snprintf(path, size, DEVICES "%s", function->name);
}

static uint64_t parse_guid(const char *text)
{
    uint64_t guid = 0;

    for (char *end; *text; text = *end ? end + 1 : end)
        guid = guid << 16 | strtoul(text, &end, 16);
    return guid;
}

// `number` is that of its character device. librdmacm then tells devices apart by their GUIDs.
static bool describe(const char *folder, struct link_function *function)
{
    char name[TEXT_BYTES], text[TEXT_BYTES];

    if (!read_attribute(folder, name, "ibdev") || strlen(name) >= sizeof(function->name) ||
        !link_list_shows(getenv("HCA_DEVICES"), name) ||
        !read_attribute(name, text, "device/uevent") ||
        strcmp(text, "DRIVER=" OPENHCA_DRIVER_NAME) != 0 ||
        !read_attribute(folder, text, "abi_version") ||
        strtol(text, NULL, 10) != OPENHCA_ABI_VERSION || !read_attribute(name, text, "node_guid"))
        return false;
    *function = (struct link_function){
        .number = strtoul(folder + strlen(CHARACTER_DEVICES), NULL, 10),
        .guid = parse_guid(text),
        .index = -1,
    };
    memcpy(function->name, name, strlen(name));
    return true;
}

static int by_name(const void *a, const void *b)
{
    return strverscmp(((const struct link_function *)a)->name,
                      ((const struct link_function *)b)->name);
}

struct link_function *link_list_functions(size_t *count)
{
    glob_t folders = {0};

    glob(CHARACTER_DEVICES "*", GLOB_NOSORT, NULL, &folders);
    struct link_function *functions = calloc(folders.gl_pathc + 1, sizeof(*functions));
    *count = 0;
    for (size_t i = 0; functions && i < folders.gl_pathc; i++)
        *count += describe(folders.gl_pathv[i], &functions[*count]);
    globfree(&folders);
    if (functions)
        qsort(functions, *count, sizeof(*functions), by_name);
    return functions;
}
