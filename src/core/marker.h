// Snapshots and truncates, each of which is an event for every key, or for every key in its scope.
#pragma once

#include <algorithm>

#include "core/event.h"
#include "core/span.h"

namespace hevo {

struct Marker {
    // A restored one has been unloaded, but counts again in an earlier state.
    enum class Status : std::uint8_t { Stored, Fresh, Unloaded, Restored };

    Time time = 0;
    Sequence sequence;
    LoadId load = kNoLoad;
    bool is_snapshot = false; // else a truncate
    Status status = Status::Stored;
    Log log{};
    std::string_view subsequence{};
    Value scope = 0; // opaque here: only ScopedSnapshots can tell what it holds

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

// The snapshots of a part of the source. There may be very many, and a record meets only those that hold it.
class ScopedSnapshots {
public:
    // The first from this millisecond on whose scope holds the row, or nullptr. Of one instant, only a restored and
    // an unloaded one can hold the same row.
    virtual const Marker *first_holding(const Cell *row, Time millisecond) = 0;

protected:
    ~ScopedSnapshots() = default;
};

struct Markers {
    // In order of time, and without those that have a scope.
    Span<const Marker> all;
    Span<const Marker> snapshots;
    Span<const Marker> truncates;
    Span<const Marker> fresh_truncates;

    ScopedSnapshots *scoped = nullptr; // if there are any
    const Marker *fresh_snapshot = nullptr;

    static Markers of(Span<const Marker> markers, ScopedSnapshots *scoped, Arena &arena) {
        const Marker *fresh_snapshot = nullptr;
        Vector<Marker> all(arena);
        Vector<Marker> snapshots(arena);
        Vector<Marker> truncates(arena);
        Vector<Marker> fresh_truncates(arena);
        for (const Marker &marker : markers) {
            const bool is_fresh = marker.status == Marker::Status::Fresh;
            if (marker.is_snapshot && is_fresh)
                fresh_snapshot = &marker;
            if (marker.scope != 0)
                continue;
            all.push(marker);
            (marker.is_snapshot ? snapshots : truncates).push(marker);
            if (!marker.is_snapshot && is_fresh)
                fresh_truncates.push(marker);
        }
        return {all, snapshots, truncates, fresh_truncates, scoped, fresh_snapshot};
    }

    // The millisecond of the first scoped snapshot from this one on that holds the row, or kNever.
    Time first_scoped_from(Time millisecond, const Cell *row) const {
        const Marker *marker = scoped != nullptr ? scoped->first_holding(row, millisecond) : nullptr;
        return marker != nullptr ? marker->time : kNever;
    }
    const Marker *scoped_at(Time millisecond, const Cell *row) const {
        const Marker *marker = scoped != nullptr ? scoped->first_holding(row, millisecond) : nullptr;
        return marker != nullptr && marker->time == millisecond ? marker : nullptr;
    }
};

} // namespace hevo
