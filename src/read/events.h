// Lists the events that a history remembers, whether or not they made a version.
#pragma once

#include "catalog/history.h"
#include "core/memos.h"
#include "engine/merge.h"
#include "pg/guard.h"

namespace hevo {

// Those from `since` up to but not including `until`, of one record or, with nullptr, of all. Each record's come in
// order. A snapshot or a truncate gives an event only where it began or ended a version.
void each_event(const History &history, const Cell *record, Time since, Time until, Callback<const Event &> visit);

// One record's events of one millisecond, in order, and in the store's arena.
Span<Event *> events_in(const History &history, Store &store, const StoredMillisecond &stored);

// Runs a merge that writes nothing, to read the records that have visits. The visitor must take all of its record's.
void each_timeline(const History &history, SortedEvents &visits,
                   Callback<SortedEvents &, Timeline &, HistoryStore &> visit);

// One record's memos, in order, whose milliseconds are from `first` up to but not including `until`.
void each_memo_between(const History &history, const Cell *record, Time first, Time until,
                       Callback<const Memo &> visit);

// Finds the load whose delete ended a version, which the version itself does not record.
// As the running statement sees the history. Empty if no delete is remembered, and kNoLoad for a tracked one.
std::optional<LoadId> closing_load(const History &history, const Version &version);

} // namespace hevo
