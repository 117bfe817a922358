// Which devices the list in HCA_DEVICES shows.
#include <string.h>

#include "sw/link/link.h"

bool link_list_shows(const char *list, const char *name)
{
    static const char separators[] = ", ";

    if (!list || !*list)
        return true;
    while (*list) {
        size_t length = strcspn(list, separators);

        if (length == strlen(name) && !strncmp(list, name, length))
            return true;
        list += length;
        list += strspn(list, separators);
    }
    return false;
}
