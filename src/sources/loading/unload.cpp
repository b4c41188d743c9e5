#include "sources/loading/unload.h"

#include "catalog/cache.h"
#include "catalog/markers.h"
#include "catalog/repeats.h"
#include "catalog/rights.h"
#include "catalog/scope.h"
#include "core/skew.h"
#include "engine/locks.h"
#include "engine/merge.h"
#include "engine/scans.h"
#include "engine/writer.h"
#include "sources/feeds/object_filter.h"

namespace hevo {
namespace {

PastLoad load_to_take_back(const History &history, LoadId id) {
    const auto number = static_cast<long long>(id);
    const std::optional<PastLoad> load = find_load(history, id);
    if (!load)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("history %s has no load %lld", history.name, number),
                errhint("Look its load_id up in hevo.loads."));
    if (load->kind == LoadKind::Unload)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("load %lld is itself an unload", number),
                errhint("To bring the events back, load them again."));
    if (load->kind == LoadKind::Adopt)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("load %lld is the adoption of history %s, and cannot be taken back", number, history.name),
                errhint("Remove old versions with hevo.prune, or a record with hevo.erase."));
    if (load->oldest && *load->oldest < history.sealed_before)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("load %lld has events from before the seal of history %s", number, history.name),
                errhint("Load corrections from after the seal instead."));
    return *load;
}

void check_not_repeated(const History &history, LoadId load) {
    if (const std::optional<LoadId> later = first_to_repeat(history, load))
        ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
                errmsg("load %lld of history %s has events that load %lld also brought", static_cast<long long>(load),
                       history.name, static_cast<long long>(*later)),
                errdetail("Each is stored once, so both loads would lose it."),
                errhint("Take the later load back first. Or pass force => true, and then load its batch again."));
}

// A marker leaves no row of its own, so any record with something in its millisecond may have felt it.
void visit_affected_records(const History &history, LoadId load, Window window, Span<const Marker> its_markers,
                            SortedEvents &events) {
    const Scope *scope =
        !its_markers.empty() && its_markers[0].scope != 0 ? make<Scope>(history, its_markers[0].scope) : nullptr;
    const auto visit_if = [&](bool is_its_event, const Cell *record, Time millisecond) {
        if (is_its_event || !markers_between(its_markers, millisecond, millisecond).empty())
            events.add(visit_to(record, millisecond));
    };
    scan_versions(history, window, [&](const Version &version) {
        visit_if(version.began.load == load, version.cells(), version.valid_from);
        if (version.ending.deleted)
            visit_if(false, version.cells(), version.ending.valid_to);
        // Only the versions tell a snapshot's rows, which are to be retired too.
        if (!its_markers.empty() && its_markers[0].is_snapshot && version.outlasts(its_markers[0].time) &&
            (scope == nullptr || scope->holds(version.cells())))
            events.add(visit_to(version.cells(), its_markers[0].time));
    });
    scan_memos(history, window,
               [&](const Memo &memo) { visit_if(memo.event.load == load, memo.event.cells, memo.millisecond); });
}

// Where a load's events can be by now: a later load may have moved them by a skew.
Window window_of(const PastLoad &past, Span<const Marker> its_markers, Time skew) {
    const Time first = first_marker_needed(*past.oldest, skew);
    if (!past.newest)
        return {first};
    const Time newest = std::max(*past.newest, its_markers.empty() ? kDawn : its_markers.back().time);
    return {first, newest + SkewedArrivals::reach(skew)};
}

// With neither key nor id, each event is a version of its own.
Tally take_back_appended(const History &history, LoadId load, Time now, Progress &progress) {
    SortedEvents events(history);
    scan_versions(history, {}, [&](const Version &version) {
        if (version.began.load == load)
            events.add(version.began);
    });
    Tally tally =
        Merge{history, progress, now}.run(events, [](SortedEvents &rows, Timeline & /*timeline*/, HistoryStore &store) {
            store.retire(*rows.take(), true);
        });
    tally.removed = remove_versions(history, psprintf("r.%s OPERATOR(pg_catalog.=) $1", kMetaNames[kLoadId]), INT8OID,
                                    Int64GetDatum(load));
    return tally;
}

Tally take_back(const History &history, LoadId load, const PastLoad &past, Time now, Progress &progress) {
    if (history.identity.empty())
        return take_back_appended(history, load, now, progress);

    const Time skew = widest_skew(history);
    Vector<Marker> markers = read_markers(history, first_marker_needed(*past.oldest, skew));
    Vector<Marker> its_markers = make_vector<Marker>();
    for (Marker &marker : markers)
        if (marker.load == load) {
            marker.status = Marker::Status::Unloaded;
            its_markers.push(marker);
        }
    SortedEvents events(history);
    visit_affected_records(history, load, window_of(past, its_markers, skew), its_markers, events);
    write_markers(history, markers);
    return Merge{history, progress, now, nullptr, markers, Unloading(load), skew}.run(events);
}

} // namespace

LoadEntry unload(Oid history_table, LoadId load, bool force) {
    LoadEntry entry = LoadEntry::begin(LoadKind::Unload);
    check_owns(history_table, "take a load back");
    check_not_derived(history_table);
    const History &history = open_history(history_table, RowExclusiveLock);
    check_no_row_security(history_table);
    entry.id = next_load_id(history);
    entry.unloaded = load;

    Progress progress(history_table, entry.id);
    progress.enter(Progress::Phase::Waiting);
    lock_whole_history(history);
    progress.enter(Progress::Phase::Comparing);
    if (history.identity.empty())
        check_table_is_current(history_table);
    const PastLoad past = load_to_take_back(history, load);
    if (!force)
        check_not_repeated(history, load);
    forget_repeats(history, load);
    Tally tally;
    if (past.oldest)
        keep_in_use(history, [&] { tally = take_back(history, load, past, entry.started_at, progress); });
    entry.finish(tally);
    log_load(history, entry);
    ObjectFilter::forget_unloaded(history);
    progress.finish();
    return entry;
}

} // namespace hevo
