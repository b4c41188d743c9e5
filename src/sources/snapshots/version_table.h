// Images of rows by hash, packed tightly: the side of a snapshot's join that is held in memory.
#pragma once

#include "pg/memory.h"

namespace hevo {

class VersionTable {
public:
    static constexpr int64 kUnmatched = -1;
    static constexpr int64 kPassedOn = -2;

    // Its image follows it.
    struct Entry {
        uint32 hash;
        uint32 size;
        int64 match; // one of the above, or the arrival of the row that was skipped

        std::string_view image() const { return {reinterpret_cast<const char *>(this + 1), size}; }
        std::string_view bytes() const {
            return {reinterpret_cast<const char *>(this), MAXALIGN(sizeof(Entry) + size)};
        }
    };

    void add(const Entry &entry);
    // Comes after the last add() and before the first search.
    void index();
    void clear();

    std::size_t count() const { return count_; }
    bool is_empty() const { return count_ == 0; }
    std::size_t bytes() const { return context_->mem_allocated + slot_count() * sizeof(Slot); }

    template <typename Predicate> Entry *find(uint32 hash, Predicate is_wanted) const {
        for (const Slot *slot = home_of(hash); slot->entry != nullptr; slot = after(slot))
            if (slot->hash == hash && is_wanted(*slot->entry))
                return slot->entry;
        return nullptr;
    }

    // A search waits for memory twice: for its first slot, and for the entry that it most likely wants.
    const void *first_slot(uint32 hash) const { return home_of(hash); }
    const void *likely_entry(uint32 hash) const {
        return find(hash, [](const Entry & /*entry*/) { return true; });
    }

    template <typename Visit> void each(Visit visit) const {
        for (Block *block = blocks_; block != nullptr; block = block->next)
            for (std::size_t offset = 0; offset < block->used;) {
                CHECK_FOR_INTERRUPTS();
                auto &entry = *reinterpret_cast<Entry *>(block->data() + offset);
                offset += entry.bytes().size();
                visit(entry);
            }
    }

private:
    struct Block {
        Block *next;
        std::size_t used;
        std::size_t capacity;

        char *data() { return reinterpret_cast<char *>(this + 1); }
    };
    struct Slot {
        uint32 hash;
        Entry *entry;
    };

    void place(Entry *entry);
    std::size_t slot_count() const { return count_ + count_ / 2 + 1; }
    Slot *home_of(uint32 hash) const { return slots_ + ((hash * static_cast<uint64>(slots_end_ - slots_)) >> 32); }
    Slot *after(const Slot *slot) const { return slot + 1 != slots_end_ ? const_cast<Slot *>(slot) + 1 : slots_; }

    MemoryContext context_ = new_context("hevo versions in force");
    Block *blocks_ = nullptr;
    std::size_t count_ = 0;
    Slot *slots_ = nullptr;
    Slot *slots_end_ = nullptr;
};

} // namespace hevo
