// The memory of a context's objects. A program may close a device without destroying them.
#include "objects.h"

#include <stddef.h>
#include <stdlib.h>

struct allocation {
    LIST_ENTRY(allocation) entry;
    struct allocations *owner;
    max_align_t object[];
};

void *object_allocate(struct ibv_context *context, size_t size)
{
    struct allocation *allocation = calloc(1, sizeof(*allocation) + size);

    if (!allocation)
        return NULL;
    allocation->owner = &context_of(context)->allocations;
    pthread_mutex_lock(&allocation->owner->lock);
    LIST_INSERT_HEAD(&allocation->owner->all, allocation, entry);
    pthread_mutex_unlock(&allocation->owner->lock);
    return allocation->object;
}

void object_free(void *object)
{
    if (!object)
        return;
    struct allocation *allocation = (void *)((char *)object - offsetof(struct allocation, object));

    pthread_mutex_lock(&allocation->owner->lock);
    LIST_REMOVE(allocation, entry);
    pthread_mutex_unlock(&allocation->owner->lock);
    free(allocation);
}

void objects_free_all(struct context *context)
{
    struct allocation *next = LIST_FIRST(&context->allocations.all);

    while (next) {
        struct allocation *allocation = next;

        next = LIST_NEXT(allocation, entry);
        free(allocation);
    }
}
