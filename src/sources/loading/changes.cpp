#include "sources/loading/changes.h"

#include "catalog/markers.h"
#include "core/skew.h"
#include "engine/locks.h"
#include "engine/merge.h"
#include "engine/scans.h"

namespace hevo {
namespace {

// Adds to `markers` the truncates that are no repeats, and returns those.
Span<const Marker> add_truncates(Span<const Marker> truncates, Vector<Marker> &markers, Repeats &repeats) {
    Vector<Marker> fresh = make_vector<Marker>();
    for (const Marker &truncate : truncates) {
        CHECK_FOR_INTERRUPTS();
        const Time millisecond = millisecond_of(truncate.time);
        const Span<const Marker> known = markers_between(markers, millisecond, millisecond);
        const Marker *original = std::find_if(known.begin(), known.end(), [&](const Marker &other) {
            return !other.is_snapshot && other.time == truncate.time &&
                   other.event().position() == truncate.event().position();
        });
        if (original != known.end()) {
            repeats.repeats(original->load);
        } else {
            add_marker(markers, truncate);
            add_marker(fresh, truncate);
        }
    }
    return fresh;
}

void visit_truncated_records(const History &history, Span<const Marker> truncates, SortedEvents &events) {
    const Window window{millisecond_of(truncates[0].time), truncates.back().time};
    scan_periods_and_values(history, window, nullptr, [&](const Version &version) {
        if (const Time first = first_marker_after(truncates, version.valid_from - kMillisecond);
            version.shows_at(first))
            events.add(visit_to(version.cells(), first));
    });
}

void visit_records_at_odds(const History &history, Span<const Marker> truncates, Time skew, SortedEvents &events) {
    scan_versions(history, {},
                  [&](const Version &version) { visit_if_at_odds(version.began, truncates, skew, events); });
    scan_memos(history, {}, [&](const Memo &memo) { visit_if_at_odds(memo.event, truncates, skew, events); });
}

// What a load must know of its batch before it merges any of it.
struct Survey {
    Vector<Marker> truncates = make_vector<Marker>();
    Time oldest = kNever;
    Log usual_log;
    std::optional<Time> widest_skew; // empty if no event is in a log
    MemoryContext context = CurrentMemoryContext;

    void add(const Event &event) {
        oldest = std::min(oldest, event.time);
        if (event.sequence)
            usual_log.adapt_to(event.log);
        if (event.is_in_a_log())
            widest_skew = std::max(
                {widest_skew.value_or(0), event.log.skew, event.is_snapshot_row() ? SkewedArrivals::kLeastSkew : 0});
        if (event.origin == Origin::Truncate)
            truncates.push({event.time, event.sequence, event.load, false, Marker::Status::Fresh, event.log,
                            in_context(context, [&] { return copy_of_bytes(event.subsequence); })});
    }
};

// Of the batch and the history together. An event with no skew can still move a stored one that has some.
Time widest_skew_with(const History &history, const Survey &batch, LoadId load) {
    if (!batch.widest_skew || history.identity.empty())
        return 0;
    const Time stored = widest_skew(history);
    if (*batch.widest_skew > stored && load != kNoLoad)
        log_wider_skew(history, load, *batch.widest_skew);
    return std::max(stored, *batch.widest_skew);
}

Tally merge_changes(Intake &intake, const Request &request) {
    const History &history = intake.history();
    SortedEvents events(history);
    KeyLocks locks(history, KeyLocks::IfLarge::LockWholeHistory);
    if (request.is_sole_writer)
        locks.add_all_keys();
    Survey batch;
    intake.reader().read([&](const Event &event) {
        batch.add(event);
        if (event.origin == Origin::Truncate) {
            locks.add_all_keys();
        } else {
            events.add(event);
            locks.add(event.cells);
        }
    });
    if (batch.oldest == kNever)
        return {};

    intake.progress().enter(Progress::Phase::Waiting);
    if (request.preview == nullptr)
        locks.acquire();
    const Time skew = widest_skew_with(history, batch, intake.entry().id);
    // The log can set an event at odds with a truncate of any age, and a snapshot row can move one of any age.
    Vector<Marker> markers = read_markers(history, skew > 0 ? kDawn : millisecond_of(batch.oldest));
    const Span<const Marker> fresh = add_truncates(batch.truncates, markers, intake.repeats());
    intake.entry().duplicates += batch.truncates.size() - fresh.size();
    intake.entry().log = batch.usual_log;
    if (!fresh.empty())
        visit_truncated_records(history, fresh, events);
    if (!fresh.empty() && skew > 0)
        visit_records_at_odds(history, fresh, skew, events);
    Merge merge = intake.merge_with(markers);
    merge.widest_skew = skew;
    return merge.run(events);
}

} // namespace

LoadEntry load_changes(const Request &request) {
    Intake intake(request, LoadKind::Changes);
    return intake.run(nullptr, [&](Tally &tally) { tally = merge_changes(intake, request); });
}

} // namespace hevo
