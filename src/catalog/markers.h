// A history's snapshots and truncates. They change only under its exclusive lock.
#pragma once

#include "catalog/history.h"
#include "core/store.h"

namespace hevo {

// Those in the milliseconds from `first` to `last`, both included, by time.
Vector<Marker> read_markers(const History &history, Time first, Time last = kNever);

// Of the loads from this one on, in their order. Those that have been unloaded have that status.
Vector<Marker> read_markers_of_loads(const History &history, LoadId first);
LoadId last_load_with_markers(const History &history); // or kNoLoad

// Keeps the markers in order of time.
void add_marker(Vector<Marker> &markers, const Marker &marker);

// All of them as the running statement sees them, by time. Those that have been unloaded have that status.
Vector<Marker> read_every_marker(const History &history);

// Stores the fresh ones and retires the unloaded ones.
void write_markers(const History &history, Span<const Marker> markers);

// Backends cache where a history's markers end. Call this after every change to the table of markers: even a deletion,
// since a rollback would bring the marker back.
void announce_marker_change();

} // namespace hevo
