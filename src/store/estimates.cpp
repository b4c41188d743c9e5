#include "store/estimates.h"

#include "catalog/names.h"
#include "pg/callback.h"

extern "C" {
#include "catalog/pg_statistic.h"
}

namespace hevo {
namespace {

// Returns false if the column has no statistics.
bool read_statistics(Oid table, AttrNumber column, Callback<HeapTuple> read) {
    HeapTuple row = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(table), Int16GetDatum(column), BoolGetDatum(false));
    if (!HeapTupleIsValid(row))
        return false;
    read(row);
    ReleaseSysCache(row);
    return true;
}

// Visits values that stand for the column, each with its share of the rows: the common ones, then the histogram's.
bool sample_values(Oid table, AttrNumber column, Callback<Datum, double> visit) {
    return read_statistics(table, column, [&](HeapTuple row) {
        AttStatsSlot slot;
        double rest = 1;
        get_attstatsslot(&slot, row, STATISTIC_KIND_MCV, InvalidOid, ATTSTATSSLOT_VALUES | ATTSTATSSLOT_NUMBERS);
        for (int i = 0; i < std::min(slot.nvalues, slot.nnumbers); i++) {
            visit(slot.values[i], slot.numbers[i]);
            rest -= slot.numbers[i];
        }
        free_attstatsslot(&slot);
        get_attstatsslot(&slot, row, STATISTIC_KIND_HISTOGRAM, InvalidOid, ATTSTATSSLOT_VALUES);
        for (int i = 0; i < slot.nvalues; i++)
            visit(slot.values[i], rest / slot.nvalues);
        free_attstatsslot(&slot);
    });
}

std::optional<double> share_with_flag(Oid table, Meta flag) {
    double share = 1;
    const bool is_known = sample_values(table, get_attnum(table, kMetaNames[flag]),
                                        [&](Datum value, double part) { share -= DatumGetBool(value) ? 0 : part; });
    return is_known ? std::optional(share) : std::nullopt;
}

// Of the rows, at most 1.
double share_of_distinct_keys(Relation index) {
    const double rows = std::max(index->rd_rel->reltuples, 1.0F);
    double keys = 1;
    for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index) - 1; i++) {
        double distinct = 0; // negative for a share of the rows, and 0 if unknown
        read_statistics(index->rd_index->indrelid, index->rd_index->indkey.values[i], [&](HeapTuple row) {
            distinct = reinterpret_cast<Form_pg_statistic>(GETSTRUCT(row))->stadistinct;
        });
        keys *= distinct > 0 ? distinct : rows * (distinct < 0 ? -distinct : 1);
    }
    return std::min(keys / rows, 1.0);
}

} // namespace

// A record's last version is active or deleted. A sample tells those shares well, but it underrates distinct keys
// where a few have most of the versions. So their number only discounts the records that were deleted many times.
std::optional<double> versions_per_record(Relation index) {
    const std::optional<double> active = share_with_flag(index->rd_index->indrelid, kIsActive);
    const std::optional<double> deleted = share_with_flag(index->rd_index->indrelid, kMarkedDeleted);
    if (!active || !deleted)
        return std::nullopt;
    constexpr double kLeastShare = 1e-6;
    return 1 / std::max({*active, std::min(*active + *deleted, share_of_distinct_keys(index)), kLeastShare});
}

double share_between(Oid table, AttrNumber column, Time since, Time until) {
    double share = 0;
    const bool is_known = sample_values(table, column, [&](Datum value, double part) {
        if (DatumGetTimestamp(value) > since && DatumGetTimestamp(value) <= until)
            share += part;
    });
    return is_known ? share : 1;
}

} // namespace hevo
