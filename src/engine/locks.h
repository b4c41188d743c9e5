// How loads into one history wait for each other. None of this blocks a reader or VACUUM.
//
// A small batch shares the history and claims its keys. Anything else takes the whole history. All locks last until the
// transaction ends.
#pragma once

#include "catalog/history.h"
#include "pg/memory.h"

namespace hevo {

void lock_whole_history(const History &history);

// Makes the consumers of a staged table take turns.
void lock_consumption(Oid staged);

class KeyLocks {
public:
    static constexpr int kSmallBatch = 10000;

    // What to do once a batch proves not to be small. A statement on a tracked table already holds row locks, so
    // waiting for the whole history could deadlock it.
    enum class IfLarge { LockWholeHistory, KeepClaiming };

    KeyLocks(const History &history, IfLarge if_large);

    void add(const Cell *key);
    void add_all_keys() { whole_ = true; }
    // For a statement whose row locks keep the table's other writers off its keys. If no load is running, later ones
    // will wait for this transaction, and no key needs a claim. This never waits.
    void try_to_keep_loads_out();
    // Takes the locks for what was added since the last call.
    void acquire();

private:
    const History &history_;
    IfLarge if_large_;
    Vector<uint64> hashes_;
    bool whole_ = false;
    bool keeps_loads_out_ = false;
};

// Locks on any number of keys, which the lock table would have no room for.
//
// A claim is an index entry: a key's hash, a turn that counts up, and a transaction. The key is held while the
// transaction of its last claim is running. Only that entry is read, so it costs nothing if earlier ones cannot be
// vacuumed yet. A transaction deletes its rows at once, and vacuum removes them with their entries after it has ended.
class Claims {
public:
    Claims();

    // Returns the other transaction that holds the key, or InvalidTransactionId now that this one does. The caller
    // keeps others from trying the same key meanwhile.
    TransactionId try_to_claim(uint64 hash);
    void close();

private:
    struct Claim {
        int64 turn = 0;
        TransactionId claimant = InvalidTransactionId;
    };
    Claim last_claim(uint64 hash) const;

    Relation table_;
    Relation primary_key_;
    CatalogIndexState indexes_; // REINDEX CONCURRENTLY adds a second
    MemoryContext per_claim_ = new_context("hevo claim");
    Vector<ItemPointerData> rows_ = make_vector<ItemPointerData>();
};

} // namespace hevo
