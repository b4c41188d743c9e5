// What a timeline needs of the place where one key's history is kept.
//
// Every event ever loaded can be recalled from three things:
//   - a version stands for the complete event that began it;
//   - a marker stands for the event that a snapshot or truncate has for every key. A snapshot's rows need no
//     storing, because the versions in force at its time are those rows;
//   - a memo holds any other event.
#pragma once

#include "core/fold.h"
#include "core/marker.h"

namespace hevo {

using RowHandle = std::uint64_t;

struct StoredVersion : Version {
    RowHandle handle = 0;
};

struct Memo {
    Event event;
    Time millisecond = 0;
    int place = 0; // among the key's events of that millisecond; the one that a version stands for leaves a gap
    bool omits_values = false; // its values are those of the version shown then, so only the carried ones are stored
    bool began = false;        // it began a version, which could not stand for it
    RowHandle handle = 0;
};

// Reads never see the writes made through the same store. All that is returned lives in arena().
class Store : public KeyChanges {
public:
    virtual Arena &arena() = 0;
    // Once the arena has grown large, starts another and returns true. What the caller still needs it must then
    // copy, with the help of preserve(), before it calls this again.
    virtual bool renew_arena() = 0;
    virtual void preserve(Event &event) = 0;
    // This one is never renewed, and keep() copies an event into it.
    virtual Arena &lasting_arena() = 0;
    virtual Event *keep(const Event &event) = 0;

    virtual StoredVersion *last_version_before(Time millisecond) = 0;
    virtual void seek_versions(Time millisecond) = 0;
    virtual StoredVersion *next_version() = 0;
    virtual Memo *last_memo_before(Time millisecond) = 0;
    virtual void seek_memos(Time millisecond) = 0;
    virtual Memo *next_memo() = 0;
    // Adds what only the load that brought a stored event knows: that it was a snapshot, or that the event leaves
    // unchanged the columns that were added after it.
    virtual void complete_from_load(Event &event) = 0;
    // A version has no column for its event's log. It is taken to have that of most events of its load.
    virtual Log log_of_version(const Event &began) = 0;

    virtual void add_version(const Version &version) = 0;
    virtual void change_version(const StoredVersion &stored, const Version &version) = 0;
    virtual void remove_version(const StoredVersion &stored) = 0;
    virtual void add_memo(const Memo &memo) = 0;
    virtual void remove_memo(const Memo &memo) = 0;
    // Keeps an unloaded event aside, where no read of this store finds it.
    virtual void retire(const Event &event, bool began_version) = 0;
    // Whether a row has more than its version, such as a surrogate key, and so should outlive a move of its start.
    virtual bool has_own_columns() const = 0;

    // A snapshot was sent again, but with another row for this key. Need not return.
    virtual void refuse_snapshot() = 0;
    // Two scopes of one instant have a row for this key. Need not return.
    virtual void refuse_second_row() = 0;

protected:
    ~Store() = default;
};

// Follows Store::renew_arena().
inline void preserve_version(Store &store, const StoredVersion *&version) {
    if (version == nullptr)
        return;
    StoredVersion *copy = store.arena().copy(*version);
    store.preserve(copy->began);
    version = copy;
}

} // namespace hevo
