#include "sources/feeds/changed_keys.h"

#include "catalog/values.h"
#include "engine/scans.h"

namespace hevo {

void ChangedKeys::add_insert(const Event &insert) {
    entries_.push(
        {insert.time, insert.sequence, in_context(context_, [&] { return copy_of_bytes(insert.subsequence); })});
}

void ChangedKeys::search_history() {
    std::sort(entries_.begin(), entries_.end(),
              [](const Entry &left, const Entry &right) { return left.stamp() < right.stamp(); });
    if (entries_.empty())
        return;
    // Neither a delete nor an incomplete insert can be a version, so both are memos.
    scan_memos(history_, {millisecond_of(entries_[0].time)}, [&](const Memo &memo) {
        const Event &event = memo.event;
        if (event.origin != Origin::Change)
            return;
        if (event.is_delete() && event.annotation == 0)
            add_delete(event);
        else if (Entry *entry = find(event); entry != nullptr && event.op == Op::Insert)
            entry->was_loaded = true;
    });
}

void ChangedKeys::add_delete(const Event &deletion) {
    Entry *entry = deletion.is_in_a_log() && !history_.key.empty() ? find(deletion) : nullptr;
    if (entry == nullptr)
        return;
    if (entry->deletion != nullptr) {
        entry->is_ambiguous |= !same_identity(history_, entry->deletion->cells, deletion.cells);
        return;
    }
    in_context(context_, [&] {
        Event *copy = make<Event>(deletion);
        copy_contents(history_, *copy);
        entry->deletion = copy;
    });
}

std::optional<Event> ChangedKeys::delete_before(const Event &insert) const {
    const Entry *entry = find(insert);
    if (entry != nullptr && entry->deletion != nullptr && !entry->is_ambiguous) {
        Event deletion = insert;
        deletion.op = Op::Delete;
        deletion.cells = entry->deletion->cells;
        deletion.names_row = entry->deletion->names_row;
        return deletion;
    }
    if (entry == nullptr || !entry->was_loaded)
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
                errmsg("it leaves values to be taken from the record's former key, but no delete at its position "
                       "tells which key that was"),
                errhint("Load it with the delete of the former key, or after that. With REPLICA IDENTITY FULL on the "
                        "source table, no value is left out."));
    return {};
}

ChangedKeys::Entry *ChangedKeys::find(const Event &event) const {
    const std::tuple stamp(event.own_time(), event.sequence, event.subsequence);
    Entry *found = std::partition_point(entries_.begin(), entries_.end(),
                                        [&](const Entry &entry) { return entry.stamp() < stamp; });
    return found != entries_.end() && found->stamp() == stamp ? found : nullptr;
}

} // namespace hevo
