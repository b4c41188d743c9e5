#include "sources/snapshots/snapshot.h"

#include "catalog/markers.h"
#include "engine/locks.h"
#include "sources/rows/times.h"
#include "sources/snapshots/filter.h"
#include "sources/snapshots/guards.h"
#include "sources/snapshots/known_markers.h"
#include "sources/snapshots/scope_argument.h"

namespace hevo {
namespace {

void check_takes_snapshot(const History &history, Time at) {
    if (history.identity.empty())
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("history %s has neither key nor id to compare a snapshot by", history.name),
                errhint("Append the rows with hevo.load, or create the history with a key."));
    if (at < history.sealed_before)
        ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
                errmsg("the snapshot is older than the seal of history %s at %s", history.name,
                       c_string(printed(TimestampTzGetDatum(history.sealed_before), TIMESTAMPTZOID))),
                errhint("Leave out the snapshots from before the seal."));
}

// Makes one event of all that the snapshot says about a key.
class RowPerKey {
public:
    RowPerKey(const History &history, Reader &reader) : schema_(history), reader_(reader) {}

    Event take(SortedEvents &events, HistoryStore &store) {
        Event *first = events.take();
        if (events.peek() == nullptr) {
            absences += static_cast<int>(is_absence(*first));
            return *first;
        }

        Vector<int64> copies = make_vector<int64>(); // of `first`, by arrival
        std::optional<int64> rival;
        while (const Event *next = events.peek()) {
            if (is_absence(*first)) {
                first = events.take();
                continue;
            }
            if (agree(*first, *next)) {
                copies.push(next->arrival);
                first->time = std::max(first->time, next->time);
            } else if (!is_absence(*next)) {
                store.work_alone();
                rival = row_number_of(*next);
                refuse(*next, row_number_of(*first));
            }
            events.skip();
        }
        if (!rival) {
            duplicates += copies.size();
            return *first;
        }
        copies.push(first->arrival);
        for (const int64 arrival : copies) {
            first->arrival = arrival;
            refuse(*first, *rival);
        }
        return rejection_of(*first);
    }

    int64 duplicates = 0;
    int64 absences = 0;

private:
    static bool is_absence(const Event &event) { return event.origin == Origin::Snapshot && event.is_delete(); }

    bool agree(const Event &left, const Event &right) const {
        return !left.is_delete() && !right.is_delete() && schema_.same_tracked(left.cells, right.cells) &&
               schema_.same_untracked(left.cells, right.cells);
    }

    void refuse(const Event &row, int64 other_row_number) {
        if (row.origin != Origin::Rejected)
            in_context(scratch_, [&] { reader_.refuse_rival(row, other_row_number); });
        MemoryContextReset(scratch_);
    }

    // It is remembered, so it keeps no more of the row than its key.
    Event rejection_of(Event row) const {
        Cell *blank = make_array<Cell>(schema_.width()).begin();
        row.cells = schema_.overlay(*make<ContextArena>(), blank, Role::Carried, row.cells);
        row.origin = Origin::Rejected;
        row.op = Op::Delete;
        return row;
    }

    HistorySchema schema_;
    Reader &reader_;
    MemoryContext scratch_ = new_context("hevo rival");
};

// Until now a row has had the time that it carries, if any.
void merge_row(const History &history, Time at, Event row, Timeline &timeline, Store &store) {
    FewEvents events(store);
    Event backdated = row;
    row.time = at;
    if (!row.is_delete() && backdated.time >= history.sealed_before && timeline.can_backdate(row, backdated.time)) {
        backdated.origin = Origin::Backdated;
        events.add(backdated);
    }
    events.add(row);
    timeline.merge(events);
}

// KnownMarkers needs snapshots to have their ids in the order in which they get this lock.
void lock_for_snapshot(Intake &intake) {
    intake.progress().enter(Progress::Phase::Waiting);
    lock_whole_history(intake.history());
    if (last_load_with_markers(intake.history()) > intake.entry().id) {
        intake.entry().id = next_load_id(intake.history());
        intake.progress().set_load(intake.entry().id);
    }
}

Tally merge_snapshot(Intake &intake, const Request &request, bool allow_empty) {
    const History &history = intake.history();
    const Time at = *request.at;
    LoadEntry &entry = intake.entry();
    entry.snapshot_at = at;
    entry.scope = intake.scope() != nullptr ? intake.scope()->stored() : 0;

    KnownMarkers *known = &KnownMarkers::of(history, at, at, at);
    const std::optional<LoadId> first_sending = known->first_sending(intake.scope());
    const bool is_resent = first_sending.has_value();
    if (is_resent)
        intake.repeats().repeats(*first_sending);
    else if (!request.is_live)
        check_not_far_ahead(at);

    intake.progress().enter(Progress::Phase::Comparing);
    SortedEvents events(history);
    SnapshotFilter filter(history, intake.scope(), at, entry.id, events);
    // The rules must see even an unchanged row if it may repeat the first sending, or meet another scope's rejection.
    if (is_resent || known->has_rejects() || !has_hashable_identity(history))
        filter.pass_everything();
    else
        filter.read_versions(intake.reader());
    bool is_empty = true;
    intake.reader().read([&](const Event &row) {
        is_empty = false;
        filter.add(row);
    });
    check_has_good_rows(intake);
    if (is_empty && !allow_empty && !is_resent)
        ereport(ERROR, errcode(ERRCODE_NO_DATA_FOUND), errmsg("the snapshot is empty"),
                errdetail("It would close every record of history %s%s.", history.name,
                          intake.scope() != nullptr ? " within its scope" : ""),
                errhint("If the source really is empty, pass allow_empty => true."));
    intake.progress().enter(Progress::Phase::Comparing);
    filter.finish();

    if (events.size() > 0)
        known = &KnownMarkers::of(history, at, millisecond_of(std::min(events.oldest(), at)), kNever);
    Vector<Marker> markers = known->unscoped();
    if (!is_resent)
        add_marker(markers, {at, {}, entry.id, true, Marker::Status::Fresh, {}, {}, entry.scope});
    RowPerKey row_per_key(history, intake.reader());
    Merge merge = intake.merge_with(markers);
    merge.stored_scopes = &known->scoped();
    const Tally tally = merge.run(events, [&](SortedEvents &rows, Timeline &timeline, HistoryStore &store) {
        merge_row(history, at, row_per_key.take(rows, store), timeline, store);
    });
    entry.duplicates += row_per_key.duplicates;
    check_has_good_rows(intake);
    // A key that is absent may be protected by another scope, and a delete that the tally counts may be a later one.
    if (!request.is_live)
        check_deletions(intake, {std::min(row_per_key.absences, tally.deleted), filter.versions_in_force()},
                        request.max_deleted, allow_empty);
    return tally;
}

} // namespace

LoadEntry load_snapshot(const Request &request, bool allow_empty) {
    check_event_time(*request.at);
    const Time at = millisecond_of(*request.at);
    Request cut = request;
    cut.at = at;
    Intake intake(cut, LoadKind::Snapshot);
    const Scope *scope = request.scope != 0 ? read_scope(intake.history(), request.scope, at) : nullptr;
    check_takes_snapshot(intake.history(), at);
    lock_for_snapshot(intake);
    return intake.run(scope, [&](Tally &tally) { tally = merge_snapshot(intake, cut, allow_empty); });
}

} // namespace hevo
