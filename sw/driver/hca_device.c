// Opening, describing and closing a function.
#include "hca_internal.h"

const char *hca_status_text(enum hca_status status)
{
#define TEXT(value, name, text)                                                                    \
    case value:                                                                                    \
        return text;
    switch (status) {
        HCA_STATUS_LIST(TEXT)
    }
#undef TEXT
    return "unknown status";
}

static void append(struct hca_error *error, const char *text)
{
    size_t end = 0;
    while (error->text[end])
        end++;
    while (*text && end + 1 < sizeof error->text)
        error->text[end++] = *text++;
}

static void append_number(struct hca_error *error, uint16_t number)
{
    char digits[sizeof "65535"] = {0};
    char *first = &digits[sizeof digits - 1];
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    append(error, first);
}

static void explain(struct hca_error *error, enum hca_status status, uint16_t version)
{
    *error = (struct hca_error){{0}};
    append(error, hca_status_text(status));
    if (status == HCA_STATUS_WRONG_VERSION) {
        append(error, ": adapter ");
        append_number(error, version);
        append(error, ", driver ");
        append_number(error, HCA_INTERFACE_VERSION);
    }
}

enum hca_status hca_probe(const struct hca_platform *platform, uint16_t *version)
{
    if (platform->run_command)
        return HCA_STATUS_OK;
    if (platform->read_register(platform->context, HCA_FUNCTION_MAGIC_OFFSET) != HCA_FUNCTION_MAGIC)
        return HCA_STATUS_NO_DEVICE;
    *version = platform->read_register(platform->context, HCA_FUNCTION_IDENTITY_OFFSET) &
               HCA_FUNCTION_IDENTITY_VERSION_MASK;
    if (*version != HCA_INTERFACE_VERSION)
        return HCA_STATUS_WRONG_VERSION;
    return hca_await_firmware(platform);
}

static enum hca_status query(struct hca_device *device, enum hca_command_op op, void *reply,
                             size_t bytes)
{
    return hca_call(device, &(struct hca_call){.op = op, .reply = reply, .reply_bytes = bytes});
}

static void free_device(struct hca_device *device)
{
    const struct hca_platform platform = device->platform;
    for (size_t i = 0; i < HCA_BUCKETS; i++)
        while (device->buckets[i])
            hca_object_free(device->buckets[i]);
    hca_buffer_free(&platform, &device->mailbox);
    hca_free(&platform, device);
}

static enum hca_status attach(const struct hca_platform *platform, struct hca_device **result)
{
    struct hca_device *device = hca_alloc(platform, sizeof *device);
    if (!device)
        return HCA_STATUS_NO_MEMORY;
    device->platform = *platform;

    struct hca_created page = {0};
    enum hca_status status = hca_buffer_alloc(platform, HCA_MAILBOX_BYTES, &device->mailbox);
    if (status == HCA_STATUS_OK)
        status = query(device, HCA_COMMAND_OP_QUERY_DEVICE, &device->info, sizeof device->info);
    if (status == HCA_STATUS_OK)
        status = query(device, HCA_COMMAND_OP_OPEN_PAGE, &page, sizeof page);
    if (status) {
        free_device(device);
        return status;
    }
    device->page = page.handle;
    *result = device;
    return HCA_STATUS_OK;
}

enum hca_status hca_open(const struct hca_platform *platform, struct hca_device **device,
                         struct hca_error *error)
{
    uint16_t version = 0;
    enum hca_status status = hca_probe(platform, &version);
    if (status == HCA_STATUS_OK)
        status = attach(platform, device);
    if (error)
        explain(error, status, version);
    return status;
}

enum hca_status hca_close(struct hca_device *device)
{
    enum hca_status status = hca_call(device, &(struct hca_call){.op = HCA_COMMAND_OP_CLOSE_PAGE});
    free_device(device);
    return status;
}

enum hca_status hca_close_page(const struct hca_platform *platform, uint32_t page)
{
    if (page >= HCA_PF_DOORBELL_PAGES)
        return HCA_STATUS_BAD_PAGE;
    struct hca_buffer mailbox;
    enum hca_status status = hca_buffer_alloc(platform, HCA_MAILBOX_BYTES, &mailbox);
    if (status)
        return status;
    const struct hca_call call = {.op = HCA_COMMAND_OP_CLOSE_PAGE};
    status = hca_mailbox_call(platform, &mailbox, page, &call);
    hca_buffer_free(platform, &mailbox);
    return status;
}

uint32_t hca_doorbell_page(const struct hca_device *device)
{
    return device->page;
}

const struct hca_device_info *hca_query_device(const struct hca_device *device)
{
    return &device->info;
}

enum hca_status hca_query_counters(struct hca_device *device, struct hca_counters *counters)
{
    uint64_t counts[3][HCA_COUNTERS_PER_BANK];
    for (size_t first = 0; first < HCA_COUNTERS_PER_GROUP; first += HCA_COUNTERS_PER_BANK) {
        enum hca_status status = hca_call(
            device, &(struct hca_call){HCA_COMMAND_OP_QUERY_COUNTERS, first / HCA_COUNTERS_PER_BANK,
                                       .reply = counts, .reply_bytes = sizeof counts});
        if (status)
            return status;
        __builtin_memcpy(counters->core + first, counts[0], sizeof counts[0]);
        __builtin_memcpy(counters->net + first, counts[1], sizeof counts[1]);
        __builtin_memcpy(counters->host + first, counts[2], sizeof counts[2]);
    }
    return HCA_STATUS_OK;
}

enum hca_status hca_list_qps(struct hca_device *device, uint32_t index,
                             struct hca_qp_report *report)
{
    return hca_call(device, &(struct hca_call){HCA_COMMAND_OP_LIST_QPS, index, .reply = report,
                                               .reply_bytes = sizeof *report});
}

enum hca_status hca_list_cqs(struct hca_device *device, uint32_t index,
                             struct hca_cq_report *report)
{
    return hca_call(device, &(struct hca_call){HCA_COMMAND_OP_LIST_CQS, index, .reply = report,
                                               .reply_bytes = sizeof *report});
}
