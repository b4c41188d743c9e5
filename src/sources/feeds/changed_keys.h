// Finds the former key of an insert that leaves values unchanged.
//
// Debezium sends a change of key as a delete and an insert, which only their time and position tie together. Having
// different keys, they go to different partitions of a topic, so the delete may be anywhere in the batch or in an
// earlier one. No index leads from a position to an event, so all of a batch's are looked for at once.
#pragma once

#include <tuple>

#include "catalog/history.h"
#include "pg/memory.h"

namespace hevo {

class ChangedKeys {
public:
    explicit ChangedKeys(const History &history) : history_(history) {}

    // Call these in this order. Only the batch's inserts that leave values unchanged are to be added.
    void add_insert(const Event &insert);
    void search_history();
    void add_delete(const Event &deletion);

    // A fresh copy of the delete that belongs to the insert. Raises an error if there is none, unless the history has
    // the insert already.
    std::optional<Event> delete_before(const Event &insert) const;

private:
    struct Entry {
        Time time;
        Sequence sequence;
        std::string_view subsequence;
        const Event *deletion = nullptr;
        bool is_ambiguous = false; // there are deletes of several keys
        bool was_loaded = false;   // the history has the insert already

        auto stamp() const { return std::tuple(time, sequence, subsequence); }
    };

    Entry *find(const Event &event) const;

    const History &history_;
    MemoryContext context_ = CurrentMemoryContext;
    Vector<Entry> entries_ = make_vector<Entry>();
};

} // namespace hevo
