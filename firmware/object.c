#include "object.h"

#include <string.h>

#include "hw_boot.h"
#include "random.h"
#include "share.h"

enum { INDEX_CHOICES = 16 };

static const struct object_class *const classes[OBJECT_KIND_COUNT] = {
    [OBJECT_PD] = &pd_class,   [OBJECT_MR] = &mr_class,           [OBJECT_CQ] = &cq_class,
    [OBJECT_QP] = &qp_class,   [OBJECT_ADDRESS] = &address_class, [OBJECT_MEMBER] = &member_class,
    [OBJECT_SRQ] = &srq_class,
};

static struct pool {
    uint32_t touched; // Records from this one up have never been used, and hold garbage.
    struct object *free;
} pools[OBJECT_KIND_COUNT];

static struct object *record(const struct object_class *class, uint32_t index)
{
    return (struct object *)((char *)class->records + (size_t)index * class->record_bytes);
}

// Takes the free record that has `skip` before it, or else the last.
static struct object *take(const struct object_class *class, struct pool *pool, uint32_t skip)
{
    struct object **chosen = NULL;
    for (struct object **link = &pool->free;; link = &(*link)->older) {
        if (!*link && pool->touched < class->count) {
            *link = memset(record(class, pool->touched), 0, class->record_bytes);
            (*link)->index = pool->touched++;
        }
        if (*link)
            chosen = link;
        if (!*link || skip-- == 0)
            break;
    }
    struct object *object = chosen ? *chosen : NULL;
    if (object)
        *chosen = object->older;
    return object;
}

static uint32_t draw(const struct object_class *class)
{
    return class->on_the_wire ? random_word() : 0;
}

// Never the QP numbers 0, 1 or 0xffffff, which have other meanings.
static uint32_t next_handle(const struct object_class *class, const struct object *object,
                            uint32_t drawn)
{
    uint32_t index_bits = class->index_mask << class->index_shift;
    uint32_t step = (class->index_mask + 1) << class->index_shift;
    for (uint32_t handle = object->handle;; drawn = draw(class)) {
        handle = class->on_the_wire ? drawn : handle + step;
        handle &= class->handle_mask & ~index_bits;
        handle |= (uint32_t)object->index << class->index_shift;
        if (handle >= step && (handle ^ object->handle) >= step && handle != class->handle_mask)
            return handle;
    }
}

uint32_t object_limit(const struct function *function, enum object_kind kind)
{
    static const uint32_t quotas[OBJECT_KIND_COUNT] = {
        [OBJECT_PD] = SKU_PDS,   [OBJECT_MR] = SKU_MRS,      [OBJECT_CQ] = SKU_CQS,
        [OBJECT_QP] = SKU_QPS,   [OBJECT_ADDRESS] = SKU_QPS, [OBJECT_MEMBER] = SKU_QPS,
        [OBJECT_SRQ] = SKU_SRQS,
    };
    uint32_t count = classes[kind]->count;
    uint32_t quota = share_quota(function->number, kind);
    if (quota > quotas[kind])
        quota = quotas[kind];
    return function->number == FUNCTION_PF || count < quota ? count : quota;
}

void *object_create(const struct client *client, enum object_kind kind)
{
    const struct object_class *class = classes[kind];
    if (client->function->held[kind] >= object_limit(client->function, kind))
        return NULL;
    uint32_t drawn = draw(class); // The bits that the index will replace choose it.
    uint32_t choice = (drawn >> class->index_shift) % INDEX_CHOICES;
    struct object *object = take(class, &pools[kind], choice);
    if (!object)
        return NULL;
    client->function->held[kind]++;

    object->handle = next_handle(class, object, drawn);
    object->kind = kind;
    object->owner = client->function->number;
    object->page = client->page;

    object->newer = NULL;
    object->older = client->function->objects;
    if (object->older)
        object->older->newer = object;
    client->function->objects = object;
    return object;
}

void *object_find(const struct client *client, enum object_kind kind, uint32_t handle)
{
    uint32_t index = handle >> classes[kind]->index_shift & classes[kind]->index_mask;
    if (index >= pools[kind].touched)
        return NULL;
    struct object *object = record(classes[kind], index);
    bool owned = object->owner == client->function->number && object->page == client->page;
    return object->kind == kind && object->handle == handle && owned ? object : NULL;
}

void *object_next(const struct function *function, enum object_kind kind, uint32_t *next)
{
    enum { MAX_LOOKS = 256 };
    struct object *found = NULL;
    for (int looks = 0; !found && looks < MAX_LOOKS && *next < pools[kind].touched; looks++) {
        struct object *object = record(classes[kind], (*next)++);
        if (object->kind == kind && object->owner == function->number)
            found = object;
    }
    if (*next >= pools[kind].touched)
        *next = 0;
    return found;
}

void object_destroy(struct function *function, struct object *object)
{
    hw_feed_watchdog();
    function->held[object->kind]--;
    if (classes[object->kind]->release)
        classes[object->kind]->release(object);

    if (object->older)
        object->older->newer = object->newer;
    *(object->newer ? &object->newer->older : &function->objects) = object->older;

    object->older = pools[object->kind].free;
    pools[object->kind].free = object;
    object->kind = OBJECT_FREE;
}

struct object *object_use(struct object *object)
{
    if (object)
        object->users++;
    return object;
}

void object_let_go(struct object *object)
{
    if (object)
        object->users--;
}

void object_bind_doorbells(enum hca_table_id table, const struct object *object)
{
    struct hca_queue_owner owner = {.valid = 1, .page = object->page, .owner = object->owner};
    hw_table_write(table, object->index, &owner, sizeof owner);
}
