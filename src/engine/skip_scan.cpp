#include "engine/skip_scan.h"

#include "catalog/names.h"
#include "pg/guard.h"
#include "pg/settings.h"

extern "C" {
#include "catalog/pg_statistic.h"
#include "utils/fmgroids.h"
}

namespace hevo {

SkipScan::SkipScan(Relation table, Relation index, int width, Snapshot snapshot)
    : index_(index), width_(width), snapshot_(snapshot), leaves_(table, index, snapshot), key_(leaves_.make_key()),
      record_(static_cast<IndexTuple>(palloc(BLCKSZ))), heap_(table_index_fetch_begin(table)),
      scan_keys_(make_array<ScanKeyData>(width + 2)),
      scan_(compat::begin_index_scan(table, index, snapshot, scan_keys_.size())),
      row_(table_slot_create(table, nullptr)) {
    for (int column = 0; column < width; column++)
        use_type(column, index->rd_opcintype[column]);
    const auto time = static_cast<AttrNumber>(width + 1);
    ScanKeyInit(&scan_keys_[width], time, BTGreaterEqualStrategyNumber, F_TIMESTAMP_GE, 0);
    ScanKeyInit(&scan_keys_[width + 1], time, BTLessEqualStrategyNumber, F_TIMESTAMP_LE, 0);
}

void SkipScan::bind_column(Oid type) {
    if (type != index_->rd_opcintype[bound_])
        use_type(bound_, type);
    bound_++;
}

void SkipScan::use_type(int column, Oid type) {
    const Oid family = index_->rd_opfamily[column];
    const Oid own_type = index_->rd_opcintype[column];
    const Oid equality = get_opfamily_member(family, own_type, type, BTEqualStrategyNumber);
    fmgr_info(get_opfamily_proc(family, own_type, type, BTORDER_PROC), &key_->scankeys[column].sk_func);
    ScanKeyEntryInitialize(&scan_keys_[column], 0, static_cast<AttrNumber>(column + 1), BTEqualStrategyNumber, type,
                           index_->rd_indcollation[column], get_opcode(equality), 0);
}

void SkipScan::begin(const Datum *bound_values, Time since, Time until) {
    for (int column = 0; column < bound_; column++)
        key_->scankeys[column].sk_argument = bound_values[column];
    since_ = since;
    until_ = until;
    stage_ = Stage::FirstRecord;
}

TupleTableSlot *SkipScan::next() {
    while (stage_ != Stage::Done) {
        CHECK_FOR_INTERRUPTS();
        if (stage_ == Stage::LaterRows && scan_next(ForwardScanDirection))
            return row_;
        const bool is_first = stage_ == Stage::FirstRecord;
        const bool skips = bound_ < width_;
        if (skips ? !find_record(is_first) : !is_first)
            stage_ = Stage::Done;
        else if (read_record(skips))
            return row_;
    }
    return nullptr;
}

BTScanInsert SkipScan::key_of_columns(int count) {
    key_->keysz = count;
    key_->nextkey = true;
    return key_;
}

BTScanInsert SkipScan::key_at(Time time) {
    key_->scankeys[width_].sk_argument = TimestampGetDatum(time);
    return key_of_columns(width_ + 1);
}

// Puts the next record's identity in the key.
bool SkipScan::find_record(bool is_first) {
    BTScanInsert key = key_of_columns(is_first ? bound_ : width_);
    key->nextkey = !is_first;
    if (!(is_first || !settings::enable_leaf_reader ? leaves_.seek(key) : leaves_.seek_ahead(key)))
        return false;
    const IndexTupleData *entry = leaves_.following(key);
    const bool found = entry != nullptr && (bound_ == 0 || leaves_.following_matches(key_of_columns(bound_)));
    if (found)
        memcpy(record_, entry, IndexTupleSize(entry));
    leaves_.release();

    for (int column = bound_; found && column < width_; column++) {
        bool is_null;
        key_->scankeys[column].sk_argument = index_getattr(record_, column + 1, RelationGetDescr(index_), &is_null);
    }
    return found;
}

// Returns whether the record has a row up to `since`, and prepares for its later ones.
bool SkipScan::read_record(bool is_ahead) {
    const Glance glance = settings::enable_leaf_reader ? glance_at_leaf(is_ahead) : Glance{true, {}, until_ > since_};
    bool found = glance.may_have_row && glance.likely_row &&
                 fetch_indexed_row(index_, heap_, *glance.likely_row, snapshot_, row_);
    if (glance.may_have_row && !found) {
        scan_between(kDawn, since_);
        found = scan_next(BackwardScanDirection);
    }
    if (glance.may_have_later_rows)
        scan_between(since_ + 1, until_);
    stage_ = glance.may_have_later_rows ? Stage::LaterRows : Stage::NextRecord;
    return found;
}

SkipScan::Glance SkipScan::glance_at_leaf(bool is_ahead) {
    if (!(is_ahead ? leaves_.seek_ahead(key_at(since_)) : leaves_.seek(key_at(since_))))
        return {};
    Glance glance;
    IndexTuple entry = leaves_.preceding();
    glance.may_have_row = entry == nullptr || leaves_.preceding_matches(key_of_columns(width_));
    if (entry != nullptr && !BTreeTupleIsPosting(entry))
        glance.likely_row = entry->t_tid;
    glance.may_have_later_rows = until_ > since_ && leaves_.may_have_entries_up_to(key_at(until_));
    leaves_.release();
    return glance;
}

void SkipScan::scan_between(Time first, Time last) {
    for (int column = 0; column < width_; column++)
        scan_keys_[column].sk_argument = key_->scankeys[column].sk_argument;
    scan_keys_[width_].sk_argument = TimestampGetDatum(first);
    scan_keys_[width_ + 1].sk_argument = TimestampGetDatum(last);
    in_context(context_, [&] { index_rescan(scan_, scan_keys_.begin(), scan_keys_.size(), nullptr, 0); });
}

bool SkipScan::scan_next(ScanDirection direction) {
    return in_context(context_, [&] { return index_getnext_slot(scan_, direction, row_); });
}

void SkipScan::close() {
    ExecDropSingleTupleTableSlot(row_);
    index_endscan(scan_);
    table_index_fetch_end(heap_);
}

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
