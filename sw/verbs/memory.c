// Protection domains and memory regions.
#include <errno.h>

#include "sw/verbs/objects.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

// Hints, and permissions for operations that the adapter refuses anyway.
static const unsigned ignored_access =
    IBV_ACCESS_MW_BIND | IBV_ACCESS_HUGETLB | IBV_ACCESS_OPTIONAL_RANGE;

uint32_t driver_access(unsigned verbs_access)
{
    return (verbs_access & IBV_ACCESS_LOCAL_WRITE ? HCA_ACCESS_LOCAL_WRITE_MASK : 0) |
           (verbs_access & IBV_ACCESS_REMOTE_WRITE ? HCA_ACCESS_REMOTE_WRITE_MASK : 0) |
           (verbs_access & IBV_ACCESS_REMOTE_READ ? HCA_ACCESS_REMOTE_READ_MASK : 0) |
           (verbs_access & IBV_ACCESS_REMOTE_ATOMIC ? HCA_ACCESS_REMOTE_ATOMIC_MASK : 0);
}

unsigned verbs_access(uint32_t driver_access)
{
    return (driver_access & HCA_ACCESS_LOCAL_WRITE_MASK ? IBV_ACCESS_LOCAL_WRITE : 0) |
           (driver_access & HCA_ACCESS_REMOTE_WRITE_MASK ? IBV_ACCESS_REMOTE_WRITE : 0) |
           (driver_access & HCA_ACCESS_REMOTE_READ_MASK ? IBV_ACCESS_REMOTE_READ : 0) |
           (driver_access & HCA_ACCESS_REMOTE_ATOMIC_MASK ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *verbs)
{
    struct pd *pd = object_allocate(verbs, sizeof(*pd));

    if (!pd)
        return NULL;
    pd->verbs.context = verbs;
    struct context *context = lock_context(verbs);
    enum hca_status status = hca_create_pd(context->driver, &pd->driver);
    unlock_context(context);
    return check_created(verbs, "allocate a protection domain", status, pd);
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    struct context *context = lock_context(pd->context);
    int error =
        check(pd->context, "free a protection domain", hca_destroy_pd(((struct pd *)pd)->driver));

    unlock_context(context);
    if (!error)
        object_free(pd);
    return error;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                                unsigned access)
{
    static const char action[] = "register memory";

    if (access & ~(verbs_access(UINT32_MAX) | ignored_access)) {
        refuse(pd->context, action, "on-demand and zero-based regions are not offered", EOPNOTSUPP);
        return NULL;
    }
    struct mr *mr = object_allocate(pd->context, sizeof(*mr));
    if (!mr)
        return NULL;
    mr->verbs = (struct ibv_mr){.context = pd->context, .pd = pd, .addr = addr, .length = length};

    struct context *context = lock_context(pd->context);
    enum hca_status status = hca_create_mr(((struct pd *)pd)->driver, addr, length, iova,
                                           driver_access(access), &mr->driver);
    unlock_context(context);
    if (status == HCA_STATUS_OK)
        mr->verbs.handle = mr->verbs.lkey = mr->verbs.rkey = hca_mr_key(mr->driver);
    return check_created(pd->context, action, status, mr);
}

struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                               int access)
{
    return ibv_reg_mr_iova2(pd, addr, length, iova, (unsigned)access);
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
    return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, (unsigned)access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    struct context *context = lock_context(mr->context);
    int error = check(mr->context, "deregister memory", hca_destroy_mr(((struct mr *)mr)->driver));

    unlock_context(context);
    if (!error)
        object_free(mr);
    return error;
}
