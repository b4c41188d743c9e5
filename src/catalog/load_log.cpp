#include "catalog/load_log.h"

#include "catalog/markers.h"
#include "catalog/tables.h"

extern "C" {
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

// In the order of LoadKind.
constexpr std::array kKindNames{"changes", "snapshot", "unload", "adopt", "refresh"};

PastLoad load_in(const PrivateRow &row) {
    PastLoad load;
    load.id = DatumGetInt64(row.get("load_id"));
    load.committed_at =
        row.int64_or_none("committed_at")
            .value_or(DatumGetTimestampTz(row.get("started_at")) + DatumGetIntervalP(row.get("elapsed"))->time);
    load.unloaded = row.int64_or_none("unloaded");
    load.retired_events = row.find("retired_events").has_value();
    for (std::size_t kind = 0; kind < kKindNames.size(); kind++)
        if (view_of(row.get("kind")) == kKindNames[kind])
            load.kind = static_cast<LoadKind>(kind);
    load.has_rejects = row.find("rejected").has_value();
    load.oldest = row.int64_or_none("oldest");
    load.newest = row.int64_or_none("newest");
    load.log = {row.int64_or_none("log").value_or(0), row.int64_or_none("skew").value_or(0)};
    load.columns_known = DatumGetInt32(row.get("columns_known"));
    load.partial = row.flag("partial");
    load.omits_unchanged = row.flag("omits_unchanged");
    return load;
}

// The loads that this transaction has logged, in its memory.
struct OpenLoad {
    pg_uuid_t history;
    LoadId id;
};
Vector<OpenLoad> *open_loads = nullptr;

// A load that a savepoint took back has no row by now. A prepared transaction runs no code of ours when it commits.
void log_commit(XactEvent event, void * /*argument*/) {
    const Vector<OpenLoad> *loads = std::exchange(open_loads, nullptr);
    if (loads == nullptr || (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE) ||
        !OidIsValid(get_extension_oid("hevo_history", true)))
        return;
    const TimestampTz now = GetCurrentTimestamp();
    MemoryContext per_load = new_context("hevo commit");
    CommandCounterIncrement();
    PushActiveSnapshot(GetTransactionSnapshot());
    for (const OpenLoad &load : *loads) {
        in_context(per_load, [&] {
            PrivateScan scan("loads", {{"history", F_UUID_EQ, PointerGetDatum(&load.history)},
                                       {"load_id", F_INT8EQ, Int64GetDatum(load.id)}});
            if (scan.next() != nullptr)
                scan.update_current("committed_at", TimestampTzGetDatum(now));
            scan.close();
        });
        MemoryContextReset(per_load);
    }
    PopActiveSnapshot();
    CommandCounterIncrement();
    MemoryContextDelete(per_load);
}

void log_commit_of(const OpenLoad &load) {
    static bool is_registered = false;
    if (!std::exchange(is_registered, true))
        RegisterXactCallback(log_commit, nullptr);
    if (open_loads == nullptr)
        open_loads = in_context(TopTransactionContext, [] { return make<Vector<OpenLoad>>(make_vector<OpenLoad>()); });
    open_loads->push(load);
}

} // namespace

LoadEntry LoadEntry::begin(LoadKind kind) {
    LoadEntry entry;
    entry.kind = kind;
    entry.started_at = GetCurrentTimestamp();
    return entry;
}

void LoadEntry::finish(const Tally &tally) {
    duplicates += tally.duplicates;
    versions_added = tally.added;
    versions_changed = tally.changed;
    versions_removed = tally.removed;
    deleted = tally.deleted;
    if (tally.oldest != kNever)
        oldest = std::min(oldest.value_or(kNever), tally.oldest);
    if (oldest)
        newest = std::max(*oldest, tally.newest);
    elapsed.time = GetCurrentTimestamp() - started_at;
}

std::array<Datum, 12> LoadEntry::result() const {
    return {Int64GetDatum(id),
            Int64GetDatum(staged),
            Int64GetDatum(skipped),
            Int64GetDatum(rejected),
            Int64GetDatum(duplicates),
            Int64GetDatum(versions_added),
            Int64GetDatum(versions_changed),
            Int64GetDatum(versions_removed),
            Int64GetDatum(deleted),
            text_array(columns_added),
            text_array(columns_missing),
            IntervalPGetDatum(&elapsed)};
}

// Restoring a second dump into a database sets the sequence to where that dump had it, which may be behind.
LoadId next_load_id(const History &history) {
    // An MVCC snapshot would make all SERIALIZABLE loads into the history conflict.
    PrivateScan scan("loads", {{"history", F_UUID_EQ, history.id_datum()}}, nullptr, SnapshotAny);
    const PrivateRow *newest = scan.next(BackwardScanDirection);
    const LoadId taken = newest != nullptr ? DatumGetInt64(newest->get("load_id")) : kNoLoad;
    scan.close();

    // Unlike setval, this cannot undo another backend's progress.
    const Oid sequence = private_table("load_ids");
    LoadId id = nextval_internal(sequence, false);
    while (id <= taken) {
        CHECK_FOR_INTERRUPTS();
        id = nextval_internal(sequence, false);
    }
    return id;
}

void log_load(const History &history, const LoadEntry &entry) {
    PrivateRow row("loads");
    row.set("history", history.id_datum());
    row.set_int64("load_id", entry.id);
    row.set_text("kind", kKindNames[static_cast<int>(entry.kind)]);
    row.set_text("label", entry.label);
    row.set_text("role", GetUserNameFromId(GetUserId(), false));
    row.set_int64("started_at", entry.started_at);
    row.set_text("source", entry.source);
    row.set_text("format", entry.format);
    row.set_int64("snapshot_at", entry.snapshot_at);
    if (entry.scope != 0)
        row.set("scope", entry.scope);
    row.set_int64("unloaded", entry.unloaded);
    if (entry.unloaded)
        row.set("retired_events", BoolGetDatum(true));
    for (const auto &[column, count] : {std::pair{"staged", entry.staged},
                                        {"skipped", entry.skipped},
                                        {"rejected", entry.rejected},
                                        {"duplicates", entry.duplicates},
                                        {"versions_added", entry.versions_added},
                                        {"versions_changed", entry.versions_changed},
                                        {"versions_removed", entry.versions_removed},
                                        {"deleted", entry.deleted}})
        row.set_unless_zero(column, count);
    if (!entry.columns_added.empty())
        row.set("columns_added", text_array(entry.columns_added));
    if (!entry.columns_missing.empty())
        row.set("columns_missing", text_array(entry.columns_missing));
    if (!entry.columns_excluded.empty())
        row.set("columns_excluded", text_array(entry.columns_excluded));
    row.set("elapsed", IntervalPGetDatum(&entry.elapsed));
    row.set_int64("oldest", entry.oldest);
    row.set_int64("newest", entry.newest);
    row.set_unless_zero("log", entry.log.id);
    row.set_unless_zero("skew", entry.log.skew);
    row.set("columns_known", Int32GetDatum(history.columns_known));
    row.set("partial", BoolGetDatum(history.partial && entry.kind == LoadKind::Changes));
    row.set("gave_ids", BoolGetDatum(entry.gave_ids));
    row.set("omits_unchanged", BoolGetDatum(entry.omits_unchanged));
    row.insert();
    log_commit_of({history.id, entry.id});
    CommandCounterIncrement();
}

std::optional<PastLoad> find_load(const History &history, LoadId id) {
    PrivateScan scan("loads", {{"history", F_UUID_EQ, history.id_datum()}, {"load_id", F_INT8EQ, Int64GetDatum(id)}});
    std::optional<PastLoad> load;
    if (const PrivateRow *row = scan.next())
        load = load_in(*row);
    scan.close();
    return load;
}

void read_loads(const History &history, Callback<const PastLoad &> visit) {
    PrivateScan scan("loads", {{"history", F_UUID_EQ, history.id_datum()}}, nullptr, GetActiveSnapshot());
    while (const PrivateRow *row = scan.next())
        visit(load_in(*row));
    scan.close();
}

Names columns_last_missing(const History &history) {
    PrivateScan scan("loads", {{"history", F_UUID_EQ, history.id_datum()}}, nullptr, SnapshotSelf);
    const PrivateRow *row = scan.next(BackwardScanDirection);
    while (row != nullptr && row->int64_or_none("staged") == row->int64_or_none("skipped"))
        row = scan.next(BackwardScanDirection);
    const std::optional<Datum> missing = row != nullptr ? row->find("columns_missing") : std::nullopt;
    const Names names = missing ? names_in(*missing) : Names();
    scan.close();
    return names;
}

Names columns_last_excluded(const History &history) {
    PrivateScan scan("loads", {{"history", F_UUID_EQ, history.id_datum()}}, nullptr, SnapshotSelf);
    const PrivateRow *row = scan.next(BackwardScanDirection);
    while (row != nullptr && (!row->find("format") || view_of(row->get("format")) != "rows"))
        row = scan.next(BackwardScanDirection);
    const std::optional<Datum> excluded = row != nullptr ? row->find("columns_excluded") : std::nullopt;
    const Names names = excluded ? names_in(*excluded) : Names();
    scan.close();
    return names;
}

Time widest_skew(const History &history) {
    PrivateScan scan("skews", {{"history", F_UUID_EQ, history.id_datum()}}, nullptr, SnapshotSelf);
    const PrivateRow *widest = scan.next(BackwardScanDirection);
    const Time skew = widest != nullptr ? DatumGetInt64(widest->get("skew")) : 0;
    scan.close();
    return skew;
}

void log_wider_skew(const History &history, LoadId load, Time skew) {
    PrivateRow row("skews");
    row.set("history", history.id_datum());
    row.set_int64("skew", skew);
    row.set_int64("load_id", load);
    row.insert();
}

void forget_log(const pg_uuid_t &history) {
    const bool is_dropped = !OidIsValid(find_history(history));
    for (const char *table :
         {"loads", "rejects", "markers", "erasures", "skews", "objects", "lapses", "repeats", "key_claims"}) {
        if (!is_dropped && same_name(table, "erasures"))
            continue;
        PrivateScan scan(table, {{"history", F_UUID_EQ, PointerGetDatum(&history)}});
        scan.remove_all();
    }
    announce_marker_change();
}

void log_reject(const History &history, LoadId load, int64 row_number, const char *reason, Datum row, Datum digest) {
    PrivateRow reject("rejects");
    reject.set("history", history.id_datum());
    reject.set_int64("load_id", load);
    reject.set_int64("row_number", row_number);
    reject.set_text("reason", reason);
    reject.set("row", row);
    if (digest != 0)
        reject.set("digest", digest);
    reject.insert();
}

} // namespace hevo
