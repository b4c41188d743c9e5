// The log of loads and of their rejected rows.
#pragma once

#include "catalog/history.h"
#include "core/timeline.h"
#include "pg/guard.h"

namespace hevo {

enum class LoadKind { Changes, Snapshot, Unload, Adopt, Refresh };

struct LoadEntry {
    LoadId id = kNoLoad;
    LoadKind kind = LoadKind::Changes;
    const char *label = nullptr;
    const char *source = nullptr;
    const char *format = nullptr;
    Time started_at = 0;
    std::optional<Time> snapshot_at;
    Datum scope = 0;
    std::optional<LoadId> unloaded;

    int64 staged = 0;
    int64 skipped = 0;
    int64 rejected = 0;
    int64 duplicates = 0;
    int64 versions_added = 0;
    int64 versions_changed = 0;
    int64 versions_removed = 0;
    int64 deleted = 0;
    Names columns_added;
    Names columns_missing;
    Names columns_excluded; // the entries of `exclude` that a batch of rows had
    Interval elapsed{};

    std::optional<Time> oldest;
    std::optional<Time> newest;
    Log log; // that of most of its events
    bool gave_ids = false;
    bool omits_unchanged = false;

    static LoadEntry begin(LoadKind kind);
    // Takes the counts of history rows, and stops the clock.
    void finish(const Tally &tally);

    // The columns of hevo.load_result.
    std::array<Datum, 12> result() const;
};

// What later loads need to know about an earlier one.
struct PastLoad {
    LoadId id = kNoLoad;
    Time committed_at = 0; // or when it ended, if it is of our own transaction or of an earlier release
    std::optional<LoadId> unloaded;
    bool retired_events = false; // an unload by 0.1.0 kept none
    LoadKind kind = LoadKind::Changes;
    std::optional<Time> oldest;
    std::optional<Time> newest; // none in a load by 0.1.0
    Log log;
    int columns_known = 0;
    bool has_rejects = false;
    bool partial = false;
    bool omits_unchanged = false; // its feed leaves out of an update the values that did not change
};

LoadId next_load_id(const History &history);
void log_load(const History &history, const LoadEntry &entry);
std::optional<PastLoad> find_load(const History &history, LoadId id);

// In order of id, as the running statement sees the log.
void read_loads(const History &history, Callback<const PastLoad &> visit);

// Those that the last load of any rows lacked.
Names columns_last_missing(const History &history);
// The columns_excluded of the last batch in format 'rows'.
Names columns_last_excluded(const History &history);

// No event of the history has a wider skew, or has moved farther. The caller has the locks on its keys.
Time widest_skew(const History &history);
void log_wider_skew(const History &history, LoadId load, Time skew);

// Removes all that the private tables hold about a history, but for its settings and, while it has those, its erasures.
void forget_log(const pg_uuid_t &history);

// `digest` is the record's, or 0.
void log_reject(const History &history, LoadId load, int64 row_number, const char *reason, Datum row, Datum digest);

} // namespace hevo
