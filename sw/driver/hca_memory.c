// Protection domains and memory regions.
#include "hca_internal.h"

static void release_pd(struct hca_object *object)
{
    hca_free(&object->device->platform, object);
}

enum hca_status hca_create_pd(struct hca_device *device, struct hca_pd **result)
{
    struct hca_pd *pd = hca_alloc(&device->platform, sizeof *pd);
    if (!pd)
        return HCA_STATUS_NO_MEMORY;
    pd->object = (struct hca_object){device, .kind = HCA_OBJECT_PD, .release = release_pd};
    enum hca_status status =
        hca_object_create(&pd->object, (struct hca_call){.op = HCA_COMMAND_OP_CREATE_PD});
    if (status)
        release_pd(&pd->object);
    else
        *result = pd;
    return status;
}

enum hca_status hca_destroy_pd(struct hca_pd *pd)
{
    return hca_object_destroy(&pd->object, HCA_COMMAND_OP_DESTROY_PD);
}

static void unmap_pages(struct hca_mr *mr)
{
    const struct hca_platform *platform = &mr->object.device->platform;
    void (*unmap)(void *, uintptr_t, uint64_t) =
        mr->page_bytes == HCA_PAGE_BYTES ? platform->unmap_page : platform->unmap_huge_page;
    for (size_t i = 0; i < mr->mapped; i++) {
        uintptr_t page = mr->fast.pages ? mr->fast.pages[i] : mr->first_page + i * mr->page_bytes;
        uint64_t bus = hca_page_table_get(&mr->table, i);
        hca_page_table_clear(&mr->table, i);
        unmap(platform->context, page, bus);
    }
    mr->mapped = 0;
}

static void release_mr(struct hca_object *object)
{
    struct hca_mr *mr = (struct hca_mr *)object;
    const struct hca_platform *platform = &object->device->platform;
    unmap_pages(mr);
    hca_buffer_free(platform, &mr->table.nodes);
    hca_free(platform, mr->fast.pages);
    hca_free(platform, mr);
}

static struct hca_mr *alloc_mr(struct hca_device *device)
{
    struct hca_mr *mr = hca_alloc(&device->platform, sizeof *mr);
    if (mr) {
        mr->object = (struct hca_object){device, .kind = HCA_OBJECT_MR, .release = release_mr};
        mr->page_bytes = HCA_PAGE_BYTES;
    }
    return mr;
}

// Ends the making of a region, which has gone as `status` says so far.
static enum hca_status create(const struct hca_pd *pd, struct hca_mr *mr, enum hca_status status,
                              struct hca_mr_args args, struct hca_mr **result)
{
    const struct hca_call call = {HCA_COMMAND_OP_CREATE_MR, pd->object.handle, .args = &args,
                                  .args_bytes = sizeof args};
    args.root = mr->table.root;
    args.huge = mr->page_bytes != HCA_PAGE_BYTES;
    if (status == HCA_STATUS_OK)
        status = hca_object_create(&mr->object, call);
    if (status) {
        release_mr(&mr->object);
        return status;
    }
    mr->key = mr->object.handle;
    *result = mr;
    return HCA_STATUS_OK;
}

static bool map_next_page(struct hca_mr *mr, uintptr_t page, bool writable)
{
    const struct hca_platform *platform = &mr->object.device->platform;
    bool (*map)(void *, uintptr_t, bool, uint64_t *) =
        mr->page_bytes == HCA_PAGE_BYTES ? platform->map_page : platform->map_huge_page;
    uint64_t bus = 0;
    if (!map(platform->context, page, writable, &bus))
        return false;
    hca_page_table_set(&mr->table, mr->mapped++, bus);
    return true;
}

// Leaves nothing mapped if it fails.
static enum hca_status map_range(struct hca_mr *mr, uintptr_t first, const struct hca_mr_args *args,
                                 uint32_t page_bytes)
{
    const struct hca_platform *platform = &mr->object.device->platform;
    size_t offset = first % page_bytes;
    if (args->length > (1ULL << HCA_MAX_REGION_LOG_BYTES) - offset)
        return HCA_STATUS_BAD_SIZE;
    if (args->base % page_bytes != offset || args->length - 1 > UINTPTR_MAX - first)
        return HCA_STATUS_BAD_ADDRESS;
    size_t pages = (offset + args->length - 1) / page_bytes + 1;
    mr->page_bytes = page_bytes;
    mr->first_page = first - offset;
    if (!platform->map_page) {
        mr->table.root = first;
        return HCA_STATUS_OK;
    }

    enum hca_status status = hca_page_table_alloc(platform, pages, &mr->table);
    while (status == HCA_STATUS_OK && mr->mapped < pages) {
        if (!map_next_page(mr, mr->first_page + mr->mapped * page_bytes,
                           args->access & HCA_ACCESS_LOCAL_WRITE_MASK))
            status = HCA_STATUS_BAD_ADDRESS;
    }
    if (status) {
        unmap_pages(mr);
        hca_buffer_free(platform, &mr->table.nodes);
    }
    return status;
}

enum hca_status hca_create_mr(struct hca_pd *pd, const void *address, uint64_t length,
                              uint64_t iova, uint32_t access, struct hca_mr **result)
{
    const struct hca_mr_args args = {.base = iova, .length = length, .access = access};
    if (!length)
        return HCA_STATUS_BAD_SIZE;
    struct hca_mr *mr = alloc_mr(pd->object.device);
    if (!mr)
        return HCA_STATUS_NO_MEMORY;
    enum hca_status status = HCA_STATUS_BAD_ADDRESS;
    if (pd->object.device->platform.map_huge_page)
        status = map_range(mr, (uintptr_t)address, &args, HCA_HUGE_PAGE_BYTES);
    if (status)
        status = map_range(mr, (uintptr_t)address, &args, HCA_PAGE_BYTES);
    return create(pd, mr, status, args, result);
}

enum hca_status hca_create_fast_mr(struct hca_pd *pd, uint32_t max_pages, struct hca_mr **result)
{
    struct hca_device *device = pd->object.device;
    const struct hca_mr_args args = {.length = (uint64_t)max_pages * HCA_PAGE_BYTES, .fast = true};
    if (!device->info.has_fast_keys)
        return HCA_STATUS_NOT_OFFERED;
    if (!max_pages || args.length - 1 > UINT32_MAX)
        return HCA_STATUS_BAD_SIZE;
    struct hca_mr *mr = alloc_mr(device);
    if (!mr)
        return HCA_STATUS_NO_MEMORY;
    mr->fast.max_pages = max_pages;
    mr->fast.pages = hca_alloc(&device->platform, max_pages * sizeof mr->fast.pages[0]);
    enum hca_status status = HCA_STATUS_NO_MEMORY;
    if (mr->fast.pages) // The table of two pages is the smallest that has a node.
        status = hca_page_table_alloc(&device->platform, HCA_MAX(max_pages, 2), &mr->table);
    return create(pd, mr, status, args, result);
}

static enum hca_status map_piece(struct hca_mr *mr, const struct hca_piece *piece, bool writable)
{
    uintptr_t first = (uintptr_t)piece->address;
    uint64_t offset = mr->fast.iova % HCA_PAGE_BYTES + mr->fast.length;
    if (!piece->length || piece->length > UINT32_MAX - mr->fast.length)
        return HCA_STATUS_BAD_SIZE;
    if (first % HCA_PAGE_BYTES != offset % HCA_PAGE_BYTES ||
        (mr->mapped && offset % HCA_PAGE_BYTES) || piece->length - 1 > UINTPTR_MAX - first)
        return HCA_STATUS_BAD_ADDRESS;
    size_t pages = (offset + piece->length - 1) / HCA_PAGE_BYTES + 1;
    if (pages > mr->fast.max_pages)
        return HCA_STATUS_BAD_SIZE;

    for (uintptr_t page = first - first % HCA_PAGE_BYTES; mr->mapped < pages;
         page += HCA_PAGE_BYTES) {
        mr->fast.pages[mr->mapped] = page;
        if (!map_next_page(mr, page, writable))
            return HCA_STATUS_BAD_ADDRESS;
    }
    mr->fast.length += piece->length;
    return HCA_STATUS_OK;
}

enum hca_status hca_map_fast_mr(struct hca_mr *mr, const struct hca_piece *pieces, size_t count,
                                uint64_t iova, bool writable, uint8_t tag)
{
    if (!mr->fast.pages)
        return HCA_STATUS_BAD_HANDLE;
    unmap_pages(mr);
    mr->fast.length = 0;
    mr->fast.iova = iova;
    mr->fast.writable = writable;
    enum hca_status status = count ? HCA_STATUS_OK : HCA_STATUS_BAD_SIZE;
    for (size_t i = 0; i < count && status == HCA_STATUS_OK; i++)
        status = map_piece(mr, &pieces[i], writable);
    if (status == HCA_STATUS_OK && mr->fast.length - 1 > UINT64_MAX - iova)
        status = HCA_STATUS_BAD_ADDRESS;
    if (status) {
        unmap_pages(mr);
        mr->fast.length = 0;
        return status;
    }
    mr->key = (mr->key & ~(uint32_t)UINT8_MAX) | tag;
    return HCA_STATUS_OK;
}

enum hca_status hca_destroy_mr(struct hca_mr *mr)
{
    return hca_object_destroy(&mr->object, HCA_COMMAND_OP_DESTROY_MR);
}

uint32_t hca_mr_key(const struct hca_mr *mr)
{
    return mr->key;
}

uint32_t hca_mr_page_bytes(const struct hca_mr *mr)
{
    return mr->page_bytes;
}
