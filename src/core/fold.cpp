#include "core/fold.h"

#include "core/chain.h"
#include "core/order.h"

namespace hevo {
namespace {

const Cell *state_after(const Schema &schema, Arena &arena, const Cell *state, const Event &event) {
    if (schema.is_complete(event.cells))
        return event.cells;
    Cell *cells = arena.array<Cell>(schema.width());
    for (int column = 0; column < schema.width(); column++)
        if (event.cells[column].is_unchanged())
            cells[column] = state != nullptr ? state[column] : Cell{};
        else
            cells[column] = event.cells[column];
    return cells;
}

int end_of_chain(Span<Event *> events, int from) {
    int to = from;
    while (to < events.size() && events[to]->link != 0 && !events[to]->is_delete() &&
           are_tied(*events[from], *events[to]))
        to++;
    return to;
}

} // namespace

Shown fold(const Schema &schema, Arena &arena, const Cell *before, Span<Event *> events, KeyChanges &key_changes) {
    Shown shown;
    const Cell *state = before;
    for (int i = 0, chained = 0; i < events.size(); i++) {
        if (i >= chained) {
            chained = end_of_chain(events, i);
            if (chained - i > 1)
                order_chain(schema, arena, state, events.part(i, chained));
        }
        const Event &event = *events[i];
        if (event.origin == Origin::Rejected)
            continue;

        shown.deleted = event.is_delete();
        if (event.is_delete()) {
            if (event.link != 0)
                key_changes.transfer(event, shown.cells != nullptr ? shown.cells : before);
            state = nullptr;
            continue;
        }
        const Cell *next = state_after(schema, arena, state, event);
        if (shown.since == nullptr || state == nullptr || !schema.same_tracked(state, next))
            shown.since = &event;
        shown.cells = state = next;
    }
    return shown;
}

} // namespace hevo
