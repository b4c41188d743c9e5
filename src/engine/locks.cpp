#include "engine/locks.h"

#include "catalog/tables.h"
#include "catalog/values.h"

extern "C" {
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

// The columns of table key_claims, and of its primary key.
enum : AttrNumber { kHistory = 1, kHash };

class Claims {
public:
    explicit Claims(const History &history) : history_(history) {
        InitDirtySnapshot(dirty_);
        scan_ = compat::begin_index_scan(table_, index_, &dirty_, kHash);
    }

    void claim(uint64 hash) {
        const LOCKTAG key = tag_of(Kind::Key, hash);
        for (bool is_ours = false; !is_ours;) {
            CHECK_FOR_INTERRUPTS();
            lock(key, ExclusiveLock);
            const bool has_row = find_row(hash);
            if (!has_row)
                insert_row(hash);
            // Not held while we wait, as the transaction that has the claim may want the key again.
            LockRelease(&key, ExclusiveLock, false);
            is_ours = !has_row || lock_row();
        }
        // Each dead row slows the key's next search, and an old snapshot can keep vacuum from them for hours.
        constexpr int kMostDeadRows = 4;
        if (dead_rows_ < kMostDeadRows)
            spent_.push(row_->tts_tid);
    }

    // A row that is deleted holds the key just as well until the transaction ends.
    void close() {
        index_endscan(scan_);
        ExecDropSingleTupleTableSlot(row_);
        CommandCounterIncrement();
        for (ItemPointerData &row : spent_)
            CatalogTupleDelete(table_, &row);
        CommandCounterIncrement();
        CatalogCloseIndexes(indexes_);
        index_close(index_, NoLock);
        table_close(table_, NoLock);
    }

private:
    bool find_row(uint64 hash) {
        std::array<ScanKeyData, kHash> keys{};
        ScanKeyInit(&keys[0], kHistory, BTEqualStrategyNumber, F_UUID_EQ, history_.id_datum());
        ScanKeyInit(&keys[1], kHash, BTEqualStrategyNumber, F_INT8EQ, UInt64GetDatum(hash));
        index_rescan(scan_, keys.data(), keys.size(), nullptr, 0);
        dead_rows_ = 0;
        bool found = false;
        // The search goes on after the live row, to count all the dead ones that cannot be vacuumed yet.
        ItemPointerData live;
        while (index_getnext_tid(scan_, ForwardScanDirection) != nullptr)
            if (index_fetch_heap(scan_, row_)) {
                found = true;
                live = row_->tts_tid;
                inserter_ = dirty_.xmin;
            } else if (!scan_->kill_prior_tuple) {
                dead_rows_++;
            }
        return found && table_tuple_fetch_row_version(table_, &live, SnapshotAny, row_);
    }

    void insert_row(uint64 hash) {
        std::array values{history_.id_datum(), UInt64GetDatum(hash)};
        std::array<bool, values.size()> nulls{};
        HeapTuple row = heap_form_tuple(RelationGetDescr(table_), values.data(), nulls.data());
        CatalogTupleInsertWithInfo(table_, row, indexes_);
        row_->tts_tid = row->t_self;
        heap_freetuple(row);
    }

    // Waits for whoever holds the row. Returns false if it may be gone by then.
    bool lock_row() {
        if (TransactionIdIsValid(inserter_)) {
            XactLockTableWait(inserter_, nullptr, nullptr, XLTW_None);
            return false;
        }
        ItemPointerData row = row_->tts_tid;
        TM_FailureData failure;
        return table_tuple_lock(table_, &row, SnapshotAny, row_, GetCurrentCommandId(true), LockTupleExclusive,
                                LockWaitBlock, 0, &failure) == TM_Ok;
    }

    const History &history_;
    Relation table_ = table_open(private_table("key_claims"), RowExclusiveLock);
    Relation index_ = index_open(compat::primary_key_index(table_), RowExclusiveLock);
    CatalogIndexState indexes_ = CatalogOpenIndexes(table_);
    SnapshotData dirty_{};
    IndexScanDesc scan_;
    TupleTableSlot *row_ = table_slot_create(table_, nullptr);
    TransactionId inserter_ = InvalidTransactionId; // of the row that was found, if that is another, still running
    int dead_rows_ = 0;
    Vector<ItemPointerData> spent_ = make_vector<ItemPointerData>();
};

void claim(const History &history, Span<const uint64> hashes) {
    lock(tag_of(Kind::Claiming, history.table), RowExclusiveLock);
    MemoryContext outer = MemoryContextSwitchTo(new_context("hevo claims"));
    Claims claims(history);
    for (const uint64 hash : hashes)
        claims.claim(hash);
    claims.close();
    MemoryContextDelete(MemoryContextSwitchTo(outer));
}

// Returns false if the keys must be claimed instead, which costs more and leaves rows to vacuum.
bool lock_few_keys(const History &history, Span<const uint64> hashes) {
    constexpr int kMostInATransaction = 16;
    static FullTransactionId counted_for{};
    static int count = 0;
    const FullTransactionId transaction = GetTopFullTransactionId();
    if (!FullTransactionIdEquals(std::exchange(counted_for, transaction), transaction))
        count = 0;
    if (count + hashes.size() > kMostInATransaction)
        return false;
    count += hashes.size();

    for (const uint64 hash : hashes)
        lock(tag_of(Kind::Key, hash), ExclusiveLock);
    if (is_free(tag_of(Kind::Claiming, history.table)))
        return true;
    for (const uint64 hash : hashes) {
        const LOCKTAG key = tag_of(Kind::Key, hash);
        LockRelease(&key, ExclusiveLock, false);
    }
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
    hashes_.shrink(static_cast<int>(std::unique(hashes_.begin(), hashes_.end()) - hashes_.begin()));
    if (!hashes_.empty() && !lock_few_keys(history_, hashes_))
        claim(history_, hashes_);
    hashes_.shrink(0);
}

} // namespace hevo
