#include "store/claims.h"

#include "catalog/tables.h"

extern "C" {
#include "storage/procarray.h"
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

// Of the table and of its index alike.
enum : AttrNumber { kHash = 1, kTurn, kClaimant };

} // namespace

Claims::Claims()
    : table_(table_open(private_table("key_claims"), RowExclusiveLock)),
      primary_key_(index_open(compat::primary_key_index(table_), RowExclusiveLock)),
      indexes_(CatalogOpenIndexes(table_)) {
    if (RelationGetNumberOfAttributes(table_) != kClaimant || RelationGetNumberOfAttributes(primary_key_) != kClaimant)
        elog(ERROR, "table \"%s\" was altered", RelationGetRelationName(table_));
}

Claims::Claim Claims::last_claim(uint64 hash) const {
    ScanKeyData key;
    ScanKeyInit(&key, kHash, BTEqualStrategyNumber, F_INT8EQ, UInt64GetDatum(hash));
    IndexScanDesc scan = compat::begin_index_scan(table_, primary_key_, SnapshotAny, 1);
    scan->xs_want_itup = true;
    index_rescan(scan, &key, 1, nullptr, 0);
    Claim claim;
    bool is_null;
    if (index_getnext_tid(scan, BackwardScanDirection) != nullptr)
        claim = {DatumGetInt64(index_getattr(scan->xs_itup, kTurn, scan->xs_itupdesc, &is_null)),
                 DatumGetTransactionId(index_getattr(scan->xs_itup, kClaimant, scan->xs_itupdesc, &is_null))};
    index_endscan(scan);
    return claim;
}

TransactionId Claims::try_to_claim(uint64 hash) {
    MemoryContextReset(per_claim_);
    return in_context(per_claim_, [&] {
        const Claim last = last_claim(hash);
        if (TransactionIdIsCurrentTransactionId(last.claimant))
            return InvalidTransactionId;
        if (TransactionIdIsValid(last.claimant) && TransactionIdIsInProgress(last.claimant))
            return last.claimant;

        std::array values{UInt64GetDatum(hash), Int64GetDatum(last.turn + 1),
                          TransactionIdGetDatum(GetCurrentTransactionId())};
        std::array<bool, values.size()> nulls{};
        HeapTuple row = heap_form_tuple(RelationGetDescr(table_), values.data(), nulls.data());
        CatalogTupleInsertWithInfo(table_, row, indexes_);
        rows_.push(row->t_self);
        return InvalidTransactionId;
    });
}

void Claims::close() {
    CommandCounterIncrement();
    for (ItemPointerData &row : rows_)
        CatalogTupleDelete(table_, &row);
    MemoryContextDelete(per_claim_);
    CatalogCloseIndexes(indexes_);
    index_close(primary_key_, NoLock);
    table_close(table_, NoLock);
}

} // namespace hevo
