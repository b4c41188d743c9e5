// Snapshots and truncates, each of which is an event for every key.
#pragma once

#include <algorithm>

#include "core/event.h"
#include "core/span.h"

namespace hevo {

struct Marker {
    enum class Status : std::uint8_t { Stored, Fresh, Unloaded };

    Time time = 0;
    Sequence sequence;
    LoadId load = kNoLoad;
    bool is_snapshot = false; // else a truncate
    Status status = Status::Stored;
    Log log{};
    std::string_view subsequence{};

    // As a delete.
    Event event() const {
        Event event;
        event.time = event.ingested_at = time;
        event.sequence = sequence;
        event.subsequence = subsequence;
        event.log = log;
        event.load = load;
        event.fresh = status == Status::Fresh;
        event.origin = is_snapshot ? Origin::Snapshot : Origin::Truncate;
        event.op = Op::Delete;
        return event;
    }
};

// Of markers in order of time, those in the milliseconds from `first` to `last`, both included.
inline Span<const Marker> markers_between(Span<const Marker> markers, Time first, Time last) {
    const Marker *from =
        std::partition_point(markers.begin(), markers.end(), [&](const Marker &marker) { return marker.time < first; });
    const Marker *to = std::partition_point(from, markers.end(),
                                            [&](const Marker &marker) { return millisecond_of(marker.time) <= last; });
    return {from, static_cast<int>(to - from)};
}

// The millisecond of the first marker after this one, or kNever.
inline Time first_marker_after(Span<const Marker> markers, Time millisecond) {
    const Span<const Marker> later = markers_between(markers, millisecond + kMillisecond, kNever);
    return later.empty() ? kNever : millisecond_of(later[0].time);
}

// Each list is in order of time.
struct Markers {
    Span<const Marker> all;
    Span<const Marker> snapshots;
    Span<const Marker> truncates;
    Span<const Marker> fresh_truncates;

    static Markers of(Span<const Marker> all, Arena &arena) {
        Vector<Marker> snapshots(arena);
        Vector<Marker> truncates(arena);
        Vector<Marker> fresh_truncates(arena);
        for (const Marker &marker : all) {
            (marker.is_snapshot ? snapshots : truncates).push(marker);
            if (!marker.is_snapshot && marker.status == Marker::Status::Fresh)
                fresh_truncates.push(marker);
        }
        return {all, snapshots, truncates, fresh_truncates};
    }
};

} // namespace hevo
