#include "catalog/markers.h"

#include "catalog/cache.h"
#include "catalog/tables.h"

extern "C" {
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

PrivateScan scan_from(const History &history, Time time, Snapshot snapshot = nullptr) {
    return {"markers",
            {{"history", F_UUID_EQ, history.id_datum()},
             {"at", F_TIMESTAMPTZ_GE, TimestampTzGetDatum(time), BTGreaterEqualStrategyNumber}},
            nullptr,
            snapshot};
}

PrivateScan scan_from_load(const History &history, LoadId first) {
    return {"markers",
            {{"history", F_UUID_EQ, history.id_datum()},
             {"load_id", F_INT8GE, Int64GetDatum(first), BTGreaterEqualStrategyNumber}},
            "markers_by_load"};
}

void insert(const History &history, const Marker &marker, int place) {
    PrivateRow row("markers");
    row.set("history", history.id_datum());
    row.set_int64("at", marker.time);
    row.set_int64("load_id", marker.load);
    row.set("place", Int32GetDatum(place));
    row.set_int64("sequence", marker.sequence);
    row.set("retired", BoolGetDatum(false));
    row.set("is_snapshot", BoolGetDatum(marker.is_snapshot));
    row.set_unless_zero("log", marker.log.id);
    row.set_unless_zero("skew", marker.log.skew);
    if (!marker.subsequence.empty())
        row.set("subsequence", text_datum(marker.subsequence));
    if (marker.scope != 0)
        row.set("scope", marker.scope);
    row.insert();
}

Marker marker_in(const PrivateRow &row) {
    Marker marker{DatumGetTimestampTz(row.get("at")), row.int64_or_none("sequence"), DatumGetInt64(row.get("load_id")),
                  row.flag("is_snapshot")};
    marker.status = row.flag("retired") ? Marker::Status::Unloaded : Marker::Status::Stored;
    marker.log = {row.int64_or_none("log").value_or(0), row.int64_or_none("skew").value_or(0)};
    if (const std::optional<Datum> subsequence = row.find("subsequence"))
        marker.subsequence = copy_of_bytes(view_of(*subsequence));
    if (const std::optional<Datum> scope = row.find("scope"))
        marker.scope = PointerGetDatum(PG_DETOAST_DATUM_COPY(*scope));
    return marker;
}

void retire_load(const History &history, LoadId load) {
    PrivateScan scan = scan_from_load(history, load);
    for (const PrivateRow *row = scan.next(); row != nullptr && row->int64_or_none("load_id") == load;
         row = scan.next())
        if (!row->flag("retired"))
            scan.update_current("retired", BoolGetDatum(true));
    scan.close();
}

} // namespace

Vector<Marker> read_markers(const History &history, Time first, Time last) {
    Vector<Marker> markers = make_vector<Marker>();
    // Most events are later than every marker. A load that we have waited for announced its own before it let us go.
    AcceptInvalidationMessages();
    const uint64 as_of = catalog_changes();
    if (first >= history.markers_end && as_of == history.markers_end_as_of)
        return markers;

    PrivateScan scan = scan_from(history, first);
    while (const PrivateRow *row = scan.next()) {
        const Time time = DatumGetTimestampTz(row->get("at"));
        if (millisecond_of(time) > last)
            break;
        if (!row->flag("retired"))
            markers.push(marker_in(*row));
    }
    scan.close();
    if (last == kNever) {
        history.markers_end = markers.empty() ? first : markers.back().time + 1;
        history.markers_end_as_of = as_of;
    }
    return markers;
}

Vector<Marker> read_every_marker(const History &history) {
    Vector<Marker> markers = make_vector<Marker>();
    PrivateScan scan = scan_from(history, kDawn, GetActiveSnapshot());
    while (const PrivateRow *row = scan.next())
        markers.push(marker_in(*row));
    scan.close();
    return markers;
}

Vector<Marker> read_markers_of_loads(const History &history, LoadId first) {
    Vector<Marker> markers = make_vector<Marker>();
    PrivateScan scan = scan_from_load(history, first);
    while (const PrivateRow *row = scan.next())
        markers.push(marker_in(*row));
    scan.close();
    return markers;
}

LoadId last_load_with_markers(const History &history) {
    PrivateScan scan = scan_from_load(history, kNoLoad);
    const PrivateRow *last = scan.next(BackwardScanDirection);
    const LoadId load = last != nullptr ? DatumGetInt64(last->get("load_id")) : kNoLoad;
    scan.close();
    return load;
}

void add_marker(Vector<Marker> &markers, const Marker &marker) {
    markers.push(marker);
    Marker *place = std::upper_bound(markers.begin(), &markers.back(), marker,
                                     [](const Marker &left, const Marker &right) { return left.time < right.time; });
    std::rotate(place, &markers.back(), markers.end());
}

void write_markers(const History &history, Span<const Marker> markers) {
    const Marker *unloaded = std::find_if(
        markers.begin(), markers.end(), [](const Marker &marker) { return marker.status == Marker::Status::Unloaded; });
    if (unloaded != markers.end())
        retire_load(history, unloaded->load);
    int place = 0;
    for (const Marker &marker : markers)
        if (marker.status == Marker::Status::Fresh)
            insert(history, marker, place++);
    if (unloaded != markers.end() || place > 0)
        announce_marker_change();
    // A backend's KnownMarkers notices only new snapshots by itself, and goes with its description of the history.
    if (unloaded != markers.end() || std::any_of(markers.begin(), markers.end(), [](const Marker &marker) {
            return marker.status == Marker::Status::Fresh && !marker.is_snapshot;
        }))
        CacheInvalidateRelcacheByRelid(history.table);
}

void announce_marker_change() {
    CacheInvalidateRelcacheByRelid(private_table("markers"));
}

} // namespace hevo
