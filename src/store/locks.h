// How loads into one history wait for each other. None of this blocks a reader or VACUUM.
//
// A small batch shares the history and claims its keys. Anything else takes the whole history. All locks last until the
// transaction ends.
#pragma once

#include "catalog/history.h"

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
