#include "core/fold.h"

#include <algorithm>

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
    while (to < events.size() && events[to]->annotation != 0 && !events[to]->is_delete() &&
           are_tied(*events[from], *events[to]))
        to++;
    return to;
}

// A feed that sends a change of key as two messages has its delete twice: as it came, and linked to the new key.
bool are_one_deletion(const Event &left, const Event &right) {
    return left.is_delete() && right.is_delete() && are_tied(left, right) &&
           (left.annotation == 0) != (right.annotation == 0);
}

// Under a deferrable constraint, rows can share a key until their transaction ends. The record shows the one that was
// written last, and these are the others.
class DisplacedRows {
public:
    DisplacedRows(const Schema &schema, Arena &arena) : schema_(schema), rows_(arena) {}

    void begin_event(const Event &event) {
        if (std::exchange(transaction_time_, event.own_time()) != event.own_time())
            rows_.shrink(0);
    }
    void add(const Shown &row) { rows_.push(row); }

    // Takes out the row that a delete names, if that leaves another in `present`. Else returns nullptr.
    const Cell *remove(const Event &deletion, Shown &present) {
        const auto is_named = [&](const Shown &row) { return deletion.names_row && names(deletion, row.cells); };
        Shown *named = std::find_if(rows_.begin(), rows_.end(), is_named);
        if (named == rows_.end() && !rows_.empty() && is_named(present))
            std::swap(present, *--named);
        // The row from before the transaction may be stored with other values, as the source's DDL sends no event.
        else if (named == rows_.end() && !rows_.empty() && contradicts(deletion, present.cells))
            named = rows_.begin();
        if (named == rows_.end()) {
            rows_.shrink(0);
            return nullptr;
        }
        std::rotate(named, named + 1, rows_.end());
        const Cell *removed = rows_.back().cells;
        rows_.shrink(rows_.size() - 1);
        return removed;
    }

private:
    bool names(const Event &deletion, const Cell *row) const {
        for (int column = 0; column < schema_.width(); column++)
            if (schema_.role(column) == Role::Tracked && !deletion.cells[column].is_unchanged() &&
                schema_.compare(column, deletion.cells[column], row[column]) != 0)
                return false;
        return true;
    }

    // A NULL is no proof, since it also stands for a column that the feed has not sent.
    bool contradicts(const Event &deletion, const Cell *row) const {
        for (int column = 0; deletion.names_row && column < schema_.width(); column++)
            if (schema_.role(column) == Role::Tracked && deletion.cells[column].is_set() &&
                schema_.compare(column, deletion.cells[column], row[column]) != 0)
                return true;
        return false;
    }

    const Schema &schema_;
    Vector<Shown> rows_;
    Time transaction_time_ = kDawn;
};

} // namespace

Shown fold(const Schema &schema, Arena &arena, const Cell *before, Span<Event *> events, KeyChanges &key_changes,
           Span<const Cell *> states) {
    Shown shown;
    const Cell *state = before;
    DisplacedRows displaced(schema, arena);
    const Cell *removed = nullptr;
    for (int i = 0, chained = 0; i < events.size(); i++) {
        if (i >= chained) {
            chained = end_of_chain(events, i);
            if (chained - i > 1)
                order_chain(schema, arena, state, events.part(i, chained));
        }
        const Event &event = *events[i];
        if (event.origin == Origin::Rejected)
            continue;

        displaced.begin_event(event);
        if (event.is_delete()) {
            if (i == 0 || !are_one_deletion(*events[i - 1], event))
                removed = displaced.remove(event, shown);
            if (event.annotation != 0)
                key_changes.transfer(event, removed != nullptr       ? removed
                                            : shown.cells != nullptr ? shown.cells
                                                                     : before);
            shown.deleted = removed == nullptr;
            state = shown.deleted ? nullptr : shown.cells;
            continue;
        }
        // A transfer and the insert after it are one row.
        if (event.op == Op::Insert && state != nullptr && !(i > 0 && events[i - 1]->origin == Origin::Transfer))
            displaced.add({state, shown.since});
        if (!states.empty())
            states[i] = state;
        const Cell *next = state_after(schema, arena, state, event);
        if (shown.since == nullptr || state == nullptr || !schema.same_tracked(state, next))
            shown.since = &event;
        shown.cells = state = next;
        shown.deleted = false;
    }
    return shown;
}

} // namespace hevo
