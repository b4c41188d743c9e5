#include "catalog/load_log.h"

#include "catalog/cache.h"
#include "catalog/markers.h"
#include "catalog/tables.h"

extern "C" {
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

// In the order of LoadKind.
constexpr std::array kKindNames{"changes", "snapshot", "unload", "adopt"};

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

LoadId next_load_id() {
    static Cached<Oid> sequence;
    return nextval_internal(sequence.get([] { return private_table("load_ids"); }), false);
}

void log_load(const History &history, const LoadEntry &entry) {
    using namespace loads_table;
    PrivateRow row;
    row.set(kHistory, history.id_datum());
    row.set_int64(loads_table::kLoadId, entry.id);
    row.set_text(kKind, kKindNames[static_cast<int>(entry.kind)]);
    row.set_text(kLabel, entry.label);
    row.set_text(kRole, GetUserNameFromId(GetUserId(), false));
    row.set_int64(kStartedAt, entry.started_at);
    row.set_text(kSource, entry.source);
    row.set_text(kFormat, entry.format);
    row.set_int64(kSnapshotAt, entry.snapshot_at);
    row.set_int64(kUnloaded, entry.unloaded);
    for (const auto &[column, count] : {std::pair{kStaged, entry.staged},
                                        {kSkipped, entry.skipped},
                                        {kRejected, entry.rejected},
                                        {kDuplicates, entry.duplicates},
                                        {kVersionsAdded, entry.versions_added},
                                        {kVersionsChanged, entry.versions_changed},
                                        {kVersionsRemoved, entry.versions_removed},
                                        {kDeleted, entry.deleted}})
        if (count != 0)
            row.set_int64(column, count);
    if (!entry.columns_added.empty())
        row.set(kColumnsAdded, text_array(entry.columns_added));
    if (!entry.columns_missing.empty())
        row.set(kColumnsMissing, text_array(entry.columns_missing));
    row.set(kElapsed, IntervalPGetDatum(&entry.elapsed));
    row.set_int64(kOldest, entry.oldest);
    row.set(kColumnsKnown, Int32GetDatum(history.columns_known));
    row.set(kPartial, BoolGetDatum(history.partial && entry.kind == LoadKind::Changes));
    row.set(kGaveIds, BoolGetDatum(entry.gave_ids));
    row.set(kOmitsUnchanged, BoolGetDatum(entry.omits_unchanged));
    static Cached<Oid> table;
    row.insert_into(table.get([] { return private_table("loads"); }));
    CommandCounterIncrement();
}

std::optional<PastLoad> find_load(const History &history, LoadId id) {
    using namespace loads_table;
    PrivateScan scan("loads",
                     {{kHistory, F_UUID_EQ, history.id_datum()}, {loads_table::kLoadId, F_INT8EQ, Int64GetDatum(id)}});
    std::optional<PastLoad> load;
    if (const PrivateRow *row = scan.next()) {
        load.emplace();
        for (std::size_t kind = 0; kind < kKindNames.size(); kind++)
            if (view_of(row->get(kKind)) == kKindNames[kind])
                load->kind = static_cast<LoadKind>(kind);
        load->oldest = row->int64_or_none(kOldest);
        load->columns_known = DatumGetInt32(row->get(kColumnsKnown));
        load->partial = row->flag(kPartial);
        load->omits_unchanged = row->flag(kOmitsUnchanged);
    }
    scan.close();
    return load;
}

void forget_log(const pg_uuid_t &history) {
    for (const char *table : {"loads", "rejects", "markers", "erasures"}) {
        PrivateScan scan(table, {{loads_table::kHistory, F_UUID_EQ, PointerGetDatum(&history)}});
        while (scan.next() != nullptr)
            scan.remove_current();
        scan.close();
    }
    announce_marker_change();
}

void log_reject(const History &history, LoadId load, int64 row_number, const char *reason, Datum row, Datum digest) {
    using namespace rejects_table;
    PrivateRow reject;
    reject.set(kHistory, history.id_datum());
    reject.set_int64(rejects_table::kLoadId, load);
    reject.set_int64(kRowNumber, row_number);
    reject.set_text(kReason, reason);
    reject.set(kRow, row);
    if (digest != 0)
        reject.set(kDigest, digest);
    reject.insert_into(private_table("rejects"));
}

} // namespace hevo
