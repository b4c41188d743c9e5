// How the writers of one history wait for each other. None of this blocks a reader or VACUUM.
//
// The invariant: from when a writer first reads a key's versions until its transaction ends, nobody else writes that
// key. A writer has either the whole history, or a share of it and each of its keys. Keys are taken in the order of
// their hashes, so two transactions of one batch each cannot deadlock.
//
// A key is held in one of two ways:
//
// - By a lock in PostgreSQL's lock table. That table is small, so only a transaction's first few keys get one.
// - By a claim: having inserted or locked the key's row in table key_claims. That rests on two things which PostgreSQL
//   promises, also while an index is rebuilt: row locks, and that a search of a unique index finds a row whose inserter
//   is still running. Nothing is ever read from an index entry, or from a row that is dead.
//
// The two exclude each other. A claim is made only under the key's lock, which is let go at once, and a writer keeps a
// key's lock only if nobody has claims on the history at that time.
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

} // namespace hevo
