#include "sources/snapshots/guards.h"

namespace hevo {
namespace {

int64 rows_of(const LoadEntry &entry) {
    return entry.staged - entry.skipped;
}

void check_unreadable_keys(const Reader &reader, long long rows, long long deleted, bool has_max_deleted) {
    constexpr int kRowsForEachTolerated = 10;
    const long long unreadable = reader.unreadable_keys();
    const bool are_many = unreadable * kRowsForEachTolerated > rows;
    if (are_many || (unreadable > 0 && !has_max_deleted))
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
                errmsg("the key cannot be read in %lld of the snapshot's %lld rows", unreadable, rows),
                errdetail("Their records may be among the %lld that it would delete. In the first such row, %s.",
                          deleted, reader.first_unreadable_reason()),
                are_many ? errhint("Correct the keys, or leave those rows out, with a query if need be.")
                         : errhint("Correct the keys, with a query if need be. If those rows are no records, leave "
                                   "them out, or pass max_deleted, the share of the records that may be deleted."));
}

} // namespace

void check_not_far_ahead(Time at) {
    Interval ten_years{};
    ten_years.month = 10 * MONTHS_PER_YEAR;
    const Datum limit = DirectFunctionCall2(timestamp_pl_interval, TimestampGetDatum(GetCurrentTimestamp()),
                                            IntervalPGetDatum(&ten_years));
    if (at > DatumGetTimestamp(limit))
        ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
                errmsg("the snapshot is dated %s, over ten years ahead of the clock",
                       c_string(printed(TimestampTzGetDatum(at), TIMESTAMPTZOID))),
                errdetail("Its rows would stay the active versions, whatever is loaded until then."),
                errhint("Pass the time at which the copy was taken."));
}

void check_has_good_rows(Intake &intake) {
    const LoadEntry &entry = intake.entry();
    if (entry.rejected > 0 && entry.rejected == rows_of(entry))
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
                errmsg("every row of the snapshot was rejected, the first because %s", intake.reader().first_reason()),
                errhint("Correct the rows. With on_error => 'stop', the error says more about the first."));
}

void check_deletions(Intake &intake, Deletions deletions, std::optional<double> max_deleted, bool allow_empty) {
    constexpr double kUsualLimit = 0.5;
    constexpr int64 kFewestToGuard = 10;
    const auto [deleted, in_force] = deletions;
    if (deleted == 0)
        return;
    check_unreadable_keys(intake.reader(), rows_of(intake.entry()), deleted, max_deleted.has_value());

    const double limit = max_deleted.value_or(allow_empty || in_force < kFewestToGuard ? 1 : kUsualLimit);
    if (static_cast<double>(deleted) / static_cast<double>(in_force) > limit)
        ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
                errmsg("the snapshot would delete %lld of the %lld records in force%s, which is more than %s",
                       static_cast<long long>(deleted), static_cast<long long>(in_force),
                       intake.scope() != nullptr ? " within its scope" : "",
                       max_deleted ? "max_deleted allows" : "half"),
                errhint("Check that it is whole. If it covers only a part of the source, pass a scope. If those "
                        "records really are gone, %s.",
                        max_deleted ? "raise max_deleted" : "pass max_deleted => 1"));
}

} // namespace hevo
