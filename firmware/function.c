#include "function.h"

#include <string.h>

#include "object.h"
#include "port.h"

_Static_assert(HCA_VF_DOORBELL_PAGES <= 32, "a VF's pages are one word");

static NOINIT struct function functions[FUNCTION_COUNT];
static uint32_t recorded[(FUNCTION_COUNT + 31) / 32];
static uint32_t pf_open_pages[HCA_PF_DOORBELL_PAGES / 32];

static uint32_t bit(uint32_t index)
{
    return 1U << index % 32;
}

struct function *function_find(uint32_t number)
{
    bool has_record = number < FUNCTION_COUNT && recorded[number / 32] & bit(number);
    return has_record ? &functions[number] : NULL;
}

struct function *function_get(uint32_t number)
{
    struct function *function = &functions[number];
    if (!function_find(number)) {
        *function = (struct function){.number = number};
        recorded[number / 32] |= bit(number);
    }
    return function;
}

void function_reset(struct function *function)
{
    while (function->objects)
        object_destroy(function, function->objects);
    if (function->number == FUNCTION_PF) {
        memset(pf_open_pages, 0, sizeof pf_open_pages);
        port_close_page(port.sm_page);
    }
    recorded[function->number / 32] &= ~bit(function->number);
}

// The mailbox goes last, as its host takes that for leave to free memory. A command that is still
// queued finds its address gone, and fails.
void function_evict(uint32_t number)
{
    struct function *function = function_find(number);
    const bool was_waiting = function && neighbour_cancel(function);
    if (function)
        function_reset(function);
    hw_mailbox_forget(number);
    if (was_waiting)
        hw_mailbox_finish(number, HCA_STATUS_OK);
}

uint32_t function_vectors(const struct function *function)
{
    return function->number == FUNCTION_PF ? PROFILE_PF_VECTORS : SKU_VF_MSIX * PROFILE_VF_VECTORS;
}

uint32_t function_pages(const struct function *function)
{
    return function->number == FUNCTION_PF ? HCA_PF_DOORBELL_PAGES : HCA_VF_DOORBELL_PAGES;
}

static uint32_t *page_word(struct function *function, uint32_t page)
{
    return function->number == FUNCTION_PF ? &pf_open_pages[page / 32] : &function->open_pages;
}

bool function_page_is_open(struct function *function, uint32_t page)
{
    return page < function_pages(function) && *page_word(function, page) & bit(page);
}

bool function_open_page(struct function *function, uint32_t *page)
{
    for (*page = 0; *page < function_pages(function);) {
        uint32_t *word = page_word(function, *page);
        if (!(*word & bit(*page))) {
            *word |= bit(*page);
            return true;
        }
        *page += *word == UINT32_MAX ? 32 : 1;
    }
    return false;
}

void function_close_page(struct function *function, uint32_t page)
{
    for (struct object *object = function->objects, *older; object; object = older) {
        older = object->older;
        if (object->page == page)
            object_destroy(function, object);
    }
    *page_word(function, page) &= ~bit(page);
    if (function->number == FUNCTION_PF)
        port_close_page(page);
}
