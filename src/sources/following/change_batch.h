// The changes of one table that have been received and are not yet loaded.
#pragma once

#include "sources/following/layout.h"

namespace hevo {

struct ReceivedChange {
    Time time;
    int64 sequence; // it may use the next one too
    TransactionId transaction;
    int layout;               // as add_layout() numbered it
    std::string_view message; // pgoutput's Insert, Update, Delete or Truncate
};

class ChangeBatch {
public:
    // Changes beyond `kilobytes` go to a temporary file.
    ChangeBatch(FollowedTable &table, int kilobytes) : table_(table), kilobytes_(kilobytes) {}

    FollowedTable &table() const { return table_; }
    int add_layout(const Layout &layout);
    // The changes last only until the present transaction ends.
    void add(const ReceivedChange &change);
    // For something that the changes cannot tell.
    void ask_for_copy(const char *reason) { copy_reason_ = reason; }

    // Loads the changes up to this sequence, and drops the others.
    void load(const Follow &follow, int64 last_sequence);

private:
    FollowedTable &table_;
    int kilobytes_;
    Vector<Layout> layouts_ = make_vector<Layout>();
    Tuplestorestate *changes_ = nullptr;
    int64 first_sequence_ = 0;
    const char *copy_reason_ = nullptr;
};

} // namespace hevo
