// Decides which stored row each version of one key is written over, and counts the writes.
//
// Usually that is the row that began in the same millisecond. But where a row has more than its version, such as a
// surrogate key, it stays with its values: it goes to an equal version that overlaps it, wherever that begins.
#pragma once

#include "core/schema.h"
#include "core/store.h"

namespace hevo {

struct Tally {
    std::int64_t duplicates = 0;
    std::int64_t added = 0;
    std::int64_t changed = 0;
    std::int64_t removed = 0;
    std::int64_t deleted = 0;
    Time oldest = kNever; // the first millisecond that gained or lost an event
    Time newest = kDawn;  // and the last
};

// Versions come in order of time, and one is open from its begin() or resume() until its write().
class VersionWriter {
public:
    VersionWriter(const Schema &schema, Store &store, Tally &tally) : schema_(schema), store_(store), tally_(tally) {}

    // `row` is the one that began in that millisecond, if any.
    void begin(const Version &version, const StoredVersion *row);
    void resume(const StoredVersion *row) { open_row_ = row; }
    // No version begins with this row any more.
    void give_up(const StoredVersion &row, const std::optional<Version> &open);
    void write(const Version &version);
    // Comes before the last write.
    void drop_spare(const std::optional<Version> &open);
    // Copies what it holds into the store's new arena.
    void preserve();

private:
    void write_over(const StoredVersion *row, const Version &version);
    void remove(const StoredVersion &row);

    const Schema &schema_;
    Store &store_;
    Tally &tally_;

    const StoredVersion *open_row_ = nullptr; // what the open version is written over
    const StoredVersion *spare_ = nullptr;    // a row whose values no longer begin when they did, but may begin later
    // A version that begins where that row still stands in the primary key, until the row has moved or gone.
    std::optional<Version> waiting_;
    const StoredVersion *waiting_row_ = nullptr;
};

} // namespace hevo
