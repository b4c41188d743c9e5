#include "store/cursor.h"

extern "C" {
#include "storage/smgr.h"
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

// Having seen it with pages before spares a system call.
bool is_empty(Relation table) {
    const BlockNumber seen = RelationGetSmgr(table)->smgr_cached_nblocks[MAIN_FORKNUM];
    return (seen == 0 || seen == InvalidBlockNumber) && RelationGetNumberOfBlocks(table) == 0;
}

} // namespace

Cursor::Cursor(const History &history, Relation table, const ReadView &view)
    : history_(history), table_(table), view_(view) {
    const int width = history.identity.size();
    if (width == 0 || is_empty(table))
        return;
    index_ = index_open(compat::primary_key_index(table), AccessShareLock);
    keys_ = make_array<ScanKeyData>(width + 1);
    for (int i = 0; i < width; i++)
        ScanKeyEntryInitializeWithInfo(&keys_[i], 0, static_cast<AttrNumber>(i + 1), BTEqualStrategyNumber, InvalidOid,
                                       index_->rd_indcollation[i], &history.identity[i].operations->eq_opr_finfo, 0);
    const auto time = static_cast<AttrNumber>(width + 1);
    ScanKeyInit(&before_, time, BTLessStrategyNumber, F_TIMESTAMP_LT, 0);
    ScanKeyInit(&from_, time, BTGreaterEqualStrategyNumber, F_TIMESTAMP_GE, 0);
    scan_ = compat::begin_index_scan(table, index_, view.snapshot(), keys_.size());
    found_ = table_slot_create(table, nullptr);
    copy_ = MakeSingleTupleTableSlot(RelationGetDescr(table), &TTSOpsHeapTuple);
}

void Cursor::seek_before(const Cell *key, Time time) {
    seek(key, time, before_, BackwardScanDirection);
}

void Cursor::seek_from(const Cell *key, Time time) {
    seek(key, time, from_, ForwardScanDirection);
}

void Cursor::seek(const Cell *key, Time time, const ScanKeyData &bound, ScanDirection direction) {
    if (scan_ == nullptr)
        return;
    for (int i = 0; i < history_.identity.size(); i++)
        keys_[i].sk_argument = key[history_.identity[i].column].value;
    keys_.back() = bound;
    keys_.back().sk_argument = TimestampGetDatum(time);
    in_context(found_->tts_mcxt, [&] { index_rescan(scan_, keys_.begin(), keys_.size(), nullptr, 0); });
    direction_ = direction;
    exhausted_ = false;
}

TupleTableSlot *Cursor::next() {
    CHECK_FOR_INTERRUPTS();
    // A scan that has ended would start again.
    exhausted_ =
        exhausted_ || !in_context(found_->tts_mcxt, [&] { return index_getnext_slot(scan_, direction_, found_); });
    if (exhausted_)
        return nullptr;
    view_.check_visible(table_, found_);
    ExecStoreHeapTuple(ExecCopySlotHeapTuple(found_), copy_, false);
    slot_getallattrs(copy_);
    return copy_;
}

void Cursor::prefetch_before(const Cell *key, Time time) {
    seek_before(key, time);
    if (std::exchange(exhausted_, true))
        return;
    if (ItemPointer row = in_context(found_->tts_mcxt, [&] { return index_getnext_tid(scan_, direction_); }))
        PrefetchBuffer(table_, MAIN_FORKNUM, ItemPointerGetBlockNumber(row));
}

void Cursor::close() {
    if (scan_ == nullptr)
        return;
    ExecDropSingleTupleTableSlot(copy_);
    ExecDropSingleTupleTableSlot(found_);
    index_endscan(scan_);
    index_close(index_, NoLock);
}

} // namespace hevo
