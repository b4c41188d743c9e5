#include "read/events.h"

#include "catalog/markers.h"
#include "catalog/scope.h"
#include "engine/rows.h"
#include "engine/scans.h"
#include "engine/table.h"

namespace hevo {
namespace {

// A delete that has no memo: it came from a marker or with an adopted table, or a seal has freed it.
Event unremembered_delete(const History &history, const Version &version) {
    const Span<Cell> cells = make_array<Cell>(history.columns.size());
    for (int column = 0; column < cells.size(); column++)
        cells[column] = history.is_audit_column(column) ? Cell{} : version.cells()[column];
    Event event;
    event.time = std::max(version.ending.valid_to, version.began.time);
    event.cells = cells.begin();
    event.op = Op::Delete;
    event.load = closing_load(history, version).value_or(kNoLoad);
    for (const Marker &marker : read_markers(history, version.ending.valid_to, version.ending.valid_to))
        if (!marker.is_snapshot && marker.load == event.load) {
            event.time = std::max(event.time, marker.time);
            event.sequence = marker.sequence;
        }
    return event;
}

void add_visits(const History &history, Time first, Time until, SortedEvents &visits) {
    const auto add = [&](const Cell *record, Time millisecond) {
        if (millisecond != kRetired && millisecond >= first && millisecond < until)
            visits.add(visit_to(record, millisecond));
    };
    read_versions(history, [&](const Version &version, TupleTableSlot & /*row*/) {
        add(version.cells(), version.valid_from);
        if (version.ending.deleted)
            add(version.cells(), version.ending.valid_to);
    });
    read_memos(history, [&](const Memo &memo) { add(memo.event.cells, memo.millisecond); });
}

} // namespace

Span<Event *> events_in(const History &history, Store &store, const StoredMillisecond &stored) {
    Events events(store.arena());
    recall_own(HistorySchema(history), store, stored, events);
    events.remove_if([](const Event *event) { return event->origin == Origin::Rejected; });
    std::sort(events.begin(), events.end(),
              [](const Event *left, const Event *right) { return left->arrival < right->arrival; });
    if (stored.shown != nullptr && stored.outlasting() == nullptr && (events.empty() || !events.back()->is_delete()))
        events.push(store.arena().copy(unremembered_delete(history, *stored.shown)));
    // A snapshot's time is cut to the millisecond, though it comes after all else in it.
    Time latest = kDawn;
    for (Event *event : events)
        latest = event->time = std::max(latest, event->time);
    return events;
}

void each_event(const History &history, const Cell *record, Time since, Time until, Callback<const Event &> visit) {
    const auto visit_if_in_time = [&](const Event &event) {
        if (event.time >= since && event.time < until)
            visit(event);
    };
    if (history.identity.empty()) {
        read_versions(history,
                      [&](const Version &version, TupleTableSlot & /*row*/) { visit_if_in_time(version.began); });
        return;
    }

    const Time first = millisecond_of(std::max<Time>(since, MIN_TIMESTAMP));
    SortedEvents visits(history);
    if (record != nullptr)
        visits.add(visit_to(record, first));
    else
        add_visits(history, first, until, visits);

    each_timeline(history, visits, [&](SortedEvents &due, Timeline &timeline, HistoryStore &store) {
        const auto next_from = [&](Time millisecond) {
            while (due.peek() != nullptr && (record != nullptr || due.next_millisecond() < millisecond))
                due.skip();
            return record != nullptr ? timeline.first_stored_from(millisecond) : due.next_millisecond();
        };
        for (Time at = next_from(first); at < until; at = next_from(at + kMillisecond))
            for (const Event *event : events_in(history, store, timeline.stored_at(at)))
                if (event->origin != Origin::Transfer)
                    visit_if_in_time(*event);
    });
}

void each_timeline(const History &history, SortedEvents &visits,
                   Callback<SortedEvents &, Timeline &, HistoryStore &> visit) {
    const Preview nothing{nullptr, true};
    Progress progress(history.table, kNoLoad);
    Merge{history, progress, 0, &nothing}.run(visits, visit);
    progress.finish();
}

void each_memo_between(const History &history, const Cell *record, Time first, Time until,
                       Callback<const Memo &> visit) {
    const ReadView view = ReadView::of_statement();
    Relation table = table_open(history.memo_table, NoLock);
    Cursor cursor(history, table, view);
    Cell *cells = make_array<Cell>(history.columns.size()).begin();
    cursor.seek_from(record, first);
    while (const TupleTableSlot *row = cursor.next()) {
        const Memo memo = read_memo(history, *row, cells);
        if (memo.millisecond >= until)
            break;
        visit(memo);
    }
    cursor.close();
    table_close(table, NoLock);
    view.close();
}

std::optional<LoadId> closing_load(const History &history, const Version &version) {
    // It is that of the first of the deletes with which the version's last millisecond ends.
    std::optional<LoadId> load;
    const Time last = version.ending.valid_to;
    each_memo_between(history, version.cells(), last, std::min(last, kEndMarker) + 1, [&](const Memo &memo) {
        if (!memo.event.is_delete() || memo.event.time < version.began.time)
            load.reset();
        else if (!load && memo.event.origin != Origin::Rejected)
            load = memo.event.load;
    });
    if (load)
        return load;
    for (const Marker &marker : read_markers(history, last, last))
        if (marker.scope == 0 || Scope(history, marker.scope).holds(version.cells()))
            return marker.load;
    return {};
}

} // namespace hevo
