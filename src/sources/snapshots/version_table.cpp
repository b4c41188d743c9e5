#include "sources/snapshots/version_table.h"

#include <sys/mman.h>
#include <unistd.h>

namespace hevo {
namespace {

// For memory that is about to be filled. Asking for all its pages at once costs half as much as a fault for each.
void *allocate_resident(MemoryContext context, std::size_t bytes) {
    void *memory = MemoryContextAllocHuge(context, bytes);
#ifdef MADV_POPULATE_WRITE
    const std::size_t offset = reinterpret_cast<uintptr_t>(memory) % sysconf(_SC_PAGESIZE);
    madvise(static_cast<char *>(memory) - offset, offset + bytes, MADV_POPULATE_WRITE); // only a hint, so it may fail
#endif
    return memory;
}

} // namespace

void VersionTable::add(const Entry &entry) {
    constexpr std::size_t kBlockBytes = 64 << 10;
    const std::size_t space = entry.bytes().size();
    if (blocks_ == nullptr || blocks_->used + space > blocks_->capacity) {
        const std::size_t capacity = std::max(space, kBlockBytes);
        blocks_ = new (allocate_resident(context_, sizeof(Block) + capacity)) Block{blocks_, 0, capacity};
    }
    entry.bytes().copy(blocks_->data() + blocks_->used, space);
    blocks_->used += space;
    count_++;
}

void VersionTable::index() {
    slots_ = static_cast<Slot *>(allocate_resident(context_, slot_count() * sizeof(Slot)));
    slots_end_ = std::fill_n(slots_, slot_count(), Slot{});
    // Each entry waits some turns while its slot is fetched.
    std::array<Entry *, 16> waiting{};
    std::size_t turn = 0;
    each([&](Entry &entry) {
        __builtin_prefetch(home_of(entry.hash));
        place(std::exchange(waiting[turn++ % waiting.size()], &entry));
    });
    for (Entry *entry : waiting)
        place(entry);
}

void VersionTable::place(Entry *entry) {
    if (entry == nullptr)
        return;
    Slot *slot = home_of(entry->hash);
    while (slot->entry != nullptr)
        slot = after(slot);
    *slot = {entry->hash, entry};
}

void VersionTable::clear() {
    MemoryContextReset(context_);
    blocks_ = nullptr;
    count_ = 0;
}

} // namespace hevo
