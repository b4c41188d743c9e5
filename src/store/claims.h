// Locks on any number of keys, which the lock table would have no room for.
//
// A claim is an index entry: a key's hash, a turn that counts up, and a transaction. The key is held while the
// transaction of its last claim is running. Only that entry is read, so it costs nothing if earlier ones cannot be
// vacuumed yet. A transaction deletes its rows at once, and vacuum removes them with their entries after it has ended.
#pragma once

#include "pg/memory.h"

namespace hevo {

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
