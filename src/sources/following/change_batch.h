// The changes of one table that have been received and are not yet loaded.
#pragma once

#include "sources/following/layout.h"

namespace hevo {

struct ReceivedChange {
    ChangeStamp stamp;
    int layout;               // as add_layout() numbered it
    std::string_view message; // pgoutput's Insert, Update, Delete or Truncate
};

class ChangeBatch {
public:
    // Changes beyond `kilobytes` go to a temporary file.
    ChangeBatch(FollowedTable &table, int kilobytes) : table_(table), kilobytes_(kilobytes) {}

    FollowedTable &table() const { return table_; }
    int add_layout(const Layout &layout);
    // The changes last until conclude(), which must come in the same transaction.
    void add(const ReceivedChange &change);
    // For something that the changes cannot tell.
    void ask_for_copy(const char *reason) { copy_reason_ = reason; }

    // Loads the changes after the follow's checkpoint, up to this sequence. It may be rolled back and tried again.
    void load(const Follow &follow, int64 last_sequence, Work meanwhile);
    // Stores what the changes up to the checkpoint have shown of the table, and drops all changes.
    void conclude(const Follow &follow);

private:
    void find_unfilled_columns(const Layout &layout, const ChangeStamp &change);

    FollowedTable &table_;
    int kilobytes_;
    Vector<Layout> layouts_ = make_vector<Layout>();
    Tuplestorestate *changes_ = nullptr;
    ResourceOwner file_owner_ = nullptr;
    int64 first_sequence_ = 0;
    int64 last_sequence_ = 0;
    const char *copy_reason_ = nullptr;
    MemoryContext context_ = CurrentMemoryContext;
};

} // namespace hevo
