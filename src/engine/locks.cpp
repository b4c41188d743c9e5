#include "engine/locks.h"

#include "catalog/tables.h"
#include "catalog/values.h"

extern "C" {
#include "storage/procarray.h"
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

// Modes of the lock on a history. All conflict with kWhole, and otherwise only kSomeKeys and kAllButTracking do.
constexpr LOCKMODE kWhole = ExclusiveLock;
constexpr LOCKMODE kSomeKeys = ShareLock;
constexpr LOCKMODE kTrackedKeys = RowShareLock;
constexpr LOCKMODE kAllButTracking = RowExclusiveLock;

// Users' advisory locks have 1 or 2 in the last field.
enum class Kind : uint16 { History = 0x4845, Consumption, Claiming, Key };

LOCKTAG tag_of(Kind kind, uint64 object) {
    LOCKTAG tag;
    SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, object >> 32, static_cast<uint32>(object), static_cast<uint16>(kind));
    return tag;
}

void lock(const LOCKTAG &tag, LOCKMODE mode) {
    LockAcquire(&tag, mode, false, false);
}

bool is_free(const LOCKTAG &tag) {
    return LockAcquire(&tag, ShareLock, false, true) != LOCKACQUIRE_NOT_AVAIL && LockRelease(&tag, ShareLock, false);
}

// The key's lock is held only while its claim is made, so that no two are made at once. It is never held while waiting
// for another's claim, since that transaction may want it again.
void claim(const History &history, Span<const uint64> hashes) {
    lock(tag_of(Kind::Claiming, history.table), RowExclusiveLock);
    MemoryContext outer = MemoryContextSwitchTo(new_context("hevo claims"));
    Claims claims;
    for (const uint64 hash : hashes) {
        const LOCKTAG key = tag_of(Kind::Key, hash);
        for (;;) {
            CHECK_FOR_INTERRUPTS();
            lock(key, ExclusiveLock);
            const TransactionId holder = claims.try_to_claim(hash);
            LockRelease(&key, ExclusiveLock, false);
            if (!TransactionIdIsValid(holder))
                break;
            XactLockTableWait(holder, nullptr, nullptr, XLTW_None);
        }
    }
    claims.close();
    MemoryContextDelete(MemoryContextSwitchTo(outer));
}

// A plain lock costs less than a claim, and leaves nothing to vacuum. It will do if nobody has claims on the history
// now, as whoever claims the key later waits for it. Only a transaction's first key gets one, to spare the lock table.
bool lock_lone_key(const History &history, uint64 hash) {
    static FullTransactionId last_to_try{};
    const FullTransactionId transaction = GetTopFullTransactionId();
    if (FullTransactionIdEquals(std::exchange(last_to_try, transaction), transaction))
        return false;
    const LOCKTAG key = tag_of(Kind::Key, hash);
    lock(key, ExclusiveLock);
    if (is_free(tag_of(Kind::Claiming, history.table)))
        return true;
    LockRelease(&key, ExclusiveLock, false);
    return false;
}

} // namespace

void lock_whole_history(const History &history) {
    lock(tag_of(Kind::History, history.table), kWhole);
}

void lock_consumption(Oid staged) {
    lock(tag_of(Kind::Consumption, staged), ExclusiveLock);
}

KeyLocks::KeyLocks(const History &history, IfLarge if_large)
    : history_(history), if_large_(if_large), hashes_(make_vector<uint64>()) {}

void KeyLocks::add(const Cell *key) {
    if (whole_ || keeps_loads_out_ || history_.identity.empty())
        return;
    if (hashes_.size() == kSmallBatch) {
        if (if_large_ == IfLarge::KeepClaiming)
            acquire();
        else
            whole_ = true;
    }
    hashes_.push(identity_hash(history_, key));
}

void KeyLocks::try_to_keep_loads_out() {
    const LOCKTAG tag = tag_of(Kind::History, history_.table);
    keeps_loads_out_ = LockAcquire(&tag, kAllButTracking, false, true) != LOCKACQUIRE_NOT_AVAIL;
}

void KeyLocks::acquire() {
    if (whole_) {
        lock_whole_history(history_);
        return;
    }
    lock(tag_of(Kind::History, history_.table), if_large_ == IfLarge::KeepClaiming ? kTrackedKeys : kSomeKeys);
    // In one order, so that two batches cannot wait for each other.
    std::sort(hashes_.begin(), hashes_.end());
    if (!hashes_.empty() && !(hashes_.size() == 1 && lock_lone_key(history_, hashes_[0])))
        claim(history_, hashes_);
    hashes_.shrink(0);
}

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
