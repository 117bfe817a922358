#include <errno.h>
#include <stdio.h>

#include "sw/verbs/objects.h"

int errno_of(enum hca_status status)
{
    switch (status) {
    case HCA_STATUS_OK:
        return 0;
    case HCA_STATUS_NOT_OFFERED:
        return EOPNOTSUPP;
    case HCA_STATUS_IN_USE:
    case HCA_STATUS_QP1_TAKEN:
        return EBUSY;
    case HCA_STATUS_EXHAUSTED:
    case HCA_STATUS_NO_RING_PAGES:
    case HCA_STATUS_NO_READ_RECORDS:
    case HCA_STATUS_NO_SRQ_ENTRIES:
    case HCA_STATUS_NO_MEMORY:
    case HCA_STATUS_QUEUE_FULL:
        return ENOMEM;
    case HCA_STATUS_NO_ROUTE:
        return ENETUNREACH;
    case HCA_STATUS_NO_ANSWER:
    case HCA_STATUS_TIMEOUT:
        return ETIMEDOUT;
    case HCA_STATUS_NO_DEVICE:
    case HCA_STATUS_RESTARTED:
    case HCA_STATUS_IN_RECOVERY:
    case HCA_STATUS_NOT_IN_SKU:
        return ENODEV;
    case HCA_STATUS_WRONG_VERSION:
        return EPROTO;
    case HCA_STATUS_BAD_ADDRESS:
        return EFAULT;
    case HCA_STATUS_BAD_MAILBOX:
    case HCA_STATUS_BAD_PAGE_TABLE:
        return EIO;
    default:
        return EINVAL;
    }
}

int refuse(struct ibv_context *context, const char *action, const char *cause, int error)
{
    fprintf(stderr, "%s: cannot %s: %s\n", context->device->name, action, cause);
    errno = error;
    return error;
}

int check(struct ibv_context *context, const char *action, enum hca_status status)
{
    if (status == HCA_STATUS_OK)
        return 0;
    if (link_broken(context_of(context)->link))
        return refuse(context, action, "the adapter has gone", ENODEV);
    return refuse(context, action, hca_status_text(status), errno_of(status));
}

void *check_created(struct ibv_context *context, const char *action, enum hca_status status,
                    void *object)
{
    if (status == HCA_STATUS_OK)
        return object;
    object_free(object);
    check(context, action, status);
    return NULL;
}
