// What `hca` shows and sets of a function's share: its weight, rate cap and quotas, and a port's
// PFC.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "sw/hca/commands.h"

enum { MAX_PRIORITY = 7, MAX_LINK_GIGABITS = 400, MEGABITS_PER_GIGABIT = 1000 };

// Parts of an hca_share, as bits.
enum { WEIGHT = 1, RATE = 2, QPS = 4, CQS = 8, MRS = 16, PFC = 32, LINK = 64 };
enum { QUOTAS = QPS | CQS | MRS };

static const struct key {
    const char *name; // With its `=`.
    unsigned parts, least, most;
    const char *takes;
} keys[] = {
    {"weight=", WEIGHT, 1, HCA_MAX_WEIGHT, "a number from 1 to 256"},
    {"rate=", RATE, HCA_MIN_MEGABITS, HCA_MAX_MEGABITS,
     "2 to 400000 Mb/s, such as 2500 or 2.5G, or none"},
    {"quota=", QUOTAS, 0, UINT32_MAX, "a number, or none"},
    {"qps=", QPS, 0, UINT32_MAX, "a number, or none"},
    {"cqs=", CQS, 0, UINT32_MAX, "a number, or none"},
    {"mrs=", MRS, 0, UINT32_MAX, "a number, or none"},
    {"pfc=", PFC, 0, MAX_PRIORITY, "a priority from 0 to 7, or none"},
    {"link_gigabits=", LINK, 1, MAX_LINK_GIGABITS, "a number from 1 to 400"},
    {0},
};

static const struct key *key_of(const char *word)
{
    for (const struct key *key = keys; key->name; key++) {
        if (!strncmp(word, key->name, strlen(key->name)))
            return key;
    }
    return NULL;
}

bool is_share_setting(const char *word)
{
    return key_of(word);
}

static bool parse_rate(const char *text, const struct key *key, unsigned *megabits)
{
    char *unit;
    double number = strtod(text, &unit);

    if (!isdigit((unsigned char)*text) || unit != text + strspn(text, "0123456789."))
        return false;
    if (!strcasecmp(unit, "G"))
        number *= MEGABITS_PER_GIGABIT;
    else if (*unit && strcasecmp(unit, "M") != 0)
        return false;
    if (number != 0 && (number < key->least || number > key->most))
        return false;
    *megabits = (unsigned)(number + 0.5);
    return true;
}

int apply_share_setting(const char *word, struct hca_share *share, unsigned *changed)
{
    const struct key *key = key_of(word);
    const char *text = word + strlen(key->name);
    const bool none = !strcmp(text, "none") && !(key->parts & (WEIGHT | LINK));
    unsigned value = key->parts & QUOTAS ? UINT32_MAX : 0;

    if (!none && !(key->parts == RATE ? parse_rate(text, key, &value)
                                      : parse_decimal(text, key->least, key->most, &value)))
        return fail(EXIT_USAGE, "%s takes %s, not '%s'", key->name, key->takes, text);
    if (key->parts & *changed)
        return fail(EXIT_USAGE, "'%s' sets what an earlier key has set", word);
    *changed |= key->parts;

    if (key->parts & WEIGHT)
        share->weight = value;
    if (key->parts & RATE)
        share->megabits = value;
    if (key->parts & QPS)
        share->qps = value;
    if (key->parts & CQS)
        share->cqs = value;
    if (key->parts & MRS)
        share->mrs = value;
    if (key->parts & PFC) {
        share->has_pfc = !none;
        share->pfc_priority = value;
    }
    if (key->parts & LINK)
        share->link_gigabits = value;
    return EXIT_SUCCESS;
}

static unsigned apply_all(const struct invocation *call, struct hca_share *share)
{
    unsigned changed = 0;

    for (char *const *word = call->settings; *word; word++) {
        if (is_share_setting(*word))
            apply_share_setting(*word, share, &changed);
    }
    return changed;
}

int check_share(struct hca_device *pf, const struct invocation *call)
{
    const struct hca_device_info *info = hca_query_device(pf);
    const bool is_pf = call->function->number == 0;
    struct hca_share share = {0};
    const unsigned changed = apply_all(call, &share);
    const char *cause = NULL;

    if (!info->has_sharing)
        cause = "this adapter is built without sharing";
    else if (is_pf && changed & QUOTAS)
        cause = "quotas are for VFs";
    else if (!is_pf && changed & (PFC | LINK))
        cause = "pfc= and link_gigabits= are for the PF";
    else if (info->infiniband && changed & (PFC | LINK))
        cause = "pfc= and link_gigabits= are for Ethernet";
    return cause ? fail(EXIT_FAILURE, "cannot set %s: %s", call->name, cause) : EXIT_SUCCESS;
}

enum hca_status set_share(struct hca_device *pf, const struct invocation *call)
{
    struct hca_share share;
    const enum hca_status status = hca_query_share(pf, call->function->number, &share);

    apply_all(call, &share);
    return status == HCA_STATUS_OK ? hca_set_share(pf, call->function->number, &share) : status;
}

void add_share(json_t *result, struct hca_device *device, uint32_t function)
{
    const struct hca_device_info *info = hca_query_device(device);
    struct hca_share share;

    if (!info->has_sharing || hca_query_share(device, function, &share) != HCA_STATUS_OK)
        return;
    json_object_set_new(result, "weight", json_integer(share.weight));
    json_object_set_new(result, "rate",
                        share.megabits ? json_integer(share.megabits) : json_string("none"));
    json_object_set_new(result, "max_qps", json_integer(share.qps));
    json_object_set_new(result, "max_cqs", json_integer(share.cqs));
    json_object_set_new(result, "max_mrs", json_integer(share.mrs));
    if (info->infiniband)
        return;
    json_object_set_new(result, "pfc",
                        share.has_pfc ? json_integer(share.pfc_priority) : json_string("none"));
    json_object_set_new(result, "link_gigabits", json_integer(share.link_gigabits));
}
