#include "load/changes.h"

#include "catalog/markers.h"
#include "store/locks.h"
#include "store/stored.h"

namespace hevo {
namespace {

// Adds to `markers` the truncates that are no repeats, and returns those.
Span<const Marker> add_truncates(Span<const Marker> truncates, Vector<Marker> &markers) {
    Vector<Marker> fresh = make_vector<Marker>();
    for (const Marker &truncate : truncates) {
        CHECK_FOR_INTERRUPTS();
        const Time millisecond = millisecond_of(truncate.time);
        const Span<const Marker> known = markers_between(markers, millisecond, millisecond);
        if (std::none_of(known.begin(), known.end(), [&](const Marker &other) {
                return !other.is_snapshot && other.time == truncate.time && other.sequence == truncate.sequence;
            })) {
            add_marker(markers, truncate);
            add_marker(fresh, truncate);
        }
    }
    return fresh;
}

void visit_truncated_records(const History &history, Span<const Marker> truncates, SortedEvents &events) {
    scan_periods_and_values(history, nullptr, [&](const Version &version) {
        if (const Time first = first_marker_after(truncates, version.valid_from - kMillisecond);
            version.shows_at(first))
            events.add(visit_to(version.cells(), first));
    });
}

Tally merge_changes(Intake &intake, bool is_preview) {
    const History &history = intake.history();
    SortedEvents events(history);
    KeyLocks locks(history, KeyLocks::IfLarge::LockWholeHistory);
    Vector<Marker> truncates = make_vector<Marker>();
    Time oldest = kNever;

    intake.reader().read([&](const Event &event) {
        oldest = std::min(oldest, event.time);
        if (event.origin == Origin::Truncate) {
            truncates.push({event.time, event.sequence, event.load, false, Marker::Status::Fresh});
            locks.add_all_keys();
        } else {
            events.add(event);
            locks.add(event.cells);
        }
    });
    if (oldest == kNever)
        return {};

    intake.progress().enter(Progress::Phase::Waiting);
    if (!is_preview)
        locks.acquire();
    Vector<Marker> markers = read_markers(history, millisecond_of(oldest));
    const Span<const Marker> fresh = add_truncates(truncates, markers);
    intake.entry().duplicates += truncates.size() - fresh.size();
    if (!fresh.empty())
        visit_truncated_records(history, fresh, events);
    return intake.merge_with(markers).run(events);
}

} // namespace

LoadEntry load_changes(const Request &request) {
    Intake intake(request, LoadKind::Changes);
    return intake.run([&](Tally &tally) { tally = merge_changes(intake, request.preview != nullptr); });
}

} // namespace hevo
