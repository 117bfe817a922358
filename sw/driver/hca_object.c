// The life of an object in the adapter, and a device's directory of them.
#include "hca_internal.h"

static size_t bucket(enum hca_object_kind kind, uint32_t index)
{
    return (index + kind * (HCA_BUCKETS / HCA_OBJECT_KIND_COUNT)) % HCA_BUCKETS;
}

enum hca_status hca_object_create(struct hca_object *object, struct hca_call call)
{
    struct hca_device *device = object->device;
    struct hca_created created = {0};
    call.reply = &created;
    call.reply_bytes = sizeof created;
    enum hca_status status = hca_call(device, &call);
    if (status)
        return status;

    object->handle = created.handle;
    object->index = (uint16_t)created.handle;
    if (object->kind == HCA_OBJECT_MR)
        object->index = created.handle >> HCA_KEY_INDEX_SHIFT;
    if (object->kind == HCA_OBJECT_QP)
        object->index &= (1U << device->info.qp_index_bits) - 1;
    struct hca_object **head = &device->buckets[bucket(object->kind, object->index)];
    object->next = *head;
    *head = object;
    return HCA_STATUS_OK;
}

enum hca_status hca_object_create_with_rings(struct hca_object *object, struct hca_call call,
                                             const struct hca_buffer *rings, uint64_t *root)
{
    const struct hca_platform *platform = &object->device->platform;
    if (!platform->map_page) {
        *root = (uintptr_t)rings->memory;
        return hca_object_create(object, call);
    }
    struct hca_page_table table;
    enum hca_status status = hca_page_table_alloc(platform, rings->pages, &table);
    if (status)
        return status;
    for (size_t page = 0; page < rings->pages; page++)
        hca_page_table_set(&table, page, rings->bus[page]);
    *root = table.root;
    status = hca_object_create(object, call);
    hca_buffer_free(platform, &table.nodes);
    return status;
}

enum hca_status hca_object_stop(const struct hca_object *object, enum hca_command_op op)
{
    return hca_call(object->device, &(struct hca_call){.op = op, .handle = object->handle});
}

void hca_object_free(struct hca_object *object)
{
    struct hca_object **link = &object->device->buckets[bucket(object->kind, object->index)];
    while (*link != object)
        link = &(*link)->next;
    *link = object->next;
    object->release(object);
}

enum hca_status hca_object_destroy(struct hca_object *object, enum hca_command_op op)
{
    enum hca_status status = hca_object_stop(object, op);
    if (status == HCA_STATUS_OK)
        hca_object_free(object);
    return status;
}

void *hca_object_find(const struct hca_device *device, enum hca_object_kind kind, uint32_t index)
{
    struct hca_object *object = device->buckets[bucket(kind, index)];
    while (object && (object->kind != kind || object->index != index))
        object = object->next;
    return object;
}

void hca_ring_doorbell(const struct hca_object *object, enum hca_doorbell_kind kind, uint32_t value)
{
    const struct hca_device *device = object->device;
    uint32_t doorbell =
        (uint32_t)object->index << HCA_DOORBELL_QUEUE_SHIFT | (value & HCA_DOORBELL_VALUE_MASK);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    device->platform.write_doorbell(device->platform.context, device->page,
                                    kind * HCA_DOORBELL_STRIDE, doorbell);
}
