#include "store/locks.h"

#include "catalog/values.h"
#include "store/claims.h"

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

} // namespace hevo
