#include "sw/rfdts/command/ledger.h"

enum entry ledger_enter(struct ledger *ledger, uint32_t source, uint64_t sequence,
                        uint64_t *expected)
{
    const uint32_t places = sizeof(ledger->accounts) / sizeof(*ledger->accounts);
    uint32_t place = (uint32_t)(source * 0x9e3779b97f4a7c15 >> 32) % places;

    while (ledger->accounts[place].open && ledger->accounts[place].source != source)
        place = (place + 1) % places;
    struct account *account = &ledger->accounts[place];

    if (!account->open && ledger->sources == LEDGER_SOURCES)
        return ENTRY_NOT_FOLLOWED;
    ledger->sources += !account->open;
    *expected = account->open ? account->expected : sequence;
    *account = (struct account){sequence + 1, source, true};
    return sequence == *expected  ? ENTRY_IN_ORDER
           : sequence > *expected ? ENTRY_AFTER_GAP
                                  : ENTRY_GOES_BACK;
}
