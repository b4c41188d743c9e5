#include "load/snapshot_guards.h"

namespace hevo {
namespace {

int64 rows_of(const LoadEntry &entry) {
    return entry.staged - entry.skipped;
}

void check_unreadable_keys(const Reader &reader, long long rows, long long deleted) {
    constexpr int kRowsForEachTolerated = 10;
    const long long unreadable = reader.unreadable_keys();
    if (unreadable > 0)
        ereport(
            unreadable * kRowsForEachTolerated > rows ? ERROR : WARNING, errcode(ERRCODE_DATA_EXCEPTION),
            errmsg("the keys of %lld of the snapshot's %lld rows cannot be read", unreadable, rows),
            errdetail("Their records may be among the %lld that it deletes. In the first such row, %s.", deleted,
                      reader.first_unreadable_reason()),
            errhint("Correct the keys, with a query if need be. hevo.unload takes back a snapshot that was loaded."));
}

} // namespace

void check_has_good_rows(Intake &intake) {
    const LoadEntry &entry = intake.entry();
    if (entry.rejected > 0 && entry.rejected == rows_of(entry))
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
                errmsg("every row of the snapshot was rejected, the first because %s", intake.reader().first_reason()),
                errhint("Correct the rows. With on_error => 'stop', the error says more about the first."));
}

void check_deletions(Intake &intake, int64 deleted, int64 in_force, std::optional<double> max_deleted) {
    constexpr double kSuspiciousShare = 0.5;
    constexpr int64 kFewRecords = 100;
    if (deleted == 0)
        return;
    check_unreadable_keys(intake.reader(), rows_of(intake.entry()), deleted);

    const double share = static_cast<double>(deleted) / static_cast<double>(in_force);
    const char *counts =
        psprintf("%lld of the %lld records in force%s", static_cast<long long>(deleted),
                 static_cast<long long>(in_force), intake.scope() != nullptr ? " within its scope" : "");
    if (max_deleted && share > *max_deleted)
        ereport(
            ERROR, errcode(ERRCODE_CHECK_VIOLATION),
            errmsg("the snapshot would delete %s, which is more than max_deleted allows", counts),
            errhint("Check that it is whole. If it covers only a part of the source, pass a scope. If those records "
                    "really are gone, raise max_deleted."));
    if (!max_deleted && share > kSuspiciousShare && in_force >= kFewRecords)
        ereport(WARNING, errmsg("the snapshot deleted %s", counts),
                errhint("If it was cut short, take it back with hevo.unload. hevo.load_snapshot refuses such a "
                        "snapshot if given max_deleted, and max_deleted => 1 allows it."));
}

} // namespace hevo
