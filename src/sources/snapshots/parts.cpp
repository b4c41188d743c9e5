#include "sources/snapshots/parts.h"

namespace hevo {

// The table's size bounds that of its versions in force. A part is joined faster if it also fits in the processor's
// cache, but that is not worth more files than the server keeps open.
Parts::Shape Parts::shape_for(uint64 stored_bytes, uint64 memory_bytes) {
    constexpr uint64 kFewest = 4;
    constexpr uint64 kCacheBytes = 16 << 20;
    constexpr uint64 kMostForCache = 256;
    constexpr uint64 kMostBlockPages = 8; // larger blocks were no faster
    const uint64 pages = memory_bytes / 2 / BLCKSZ;
    const uint64 for_memory = 2 * stored_bytes / memory_bytes;
    const uint64 for_cache = std::min(stored_bytes / kCacheBytes, kMostForCache);
    const uint64 count = std::max(kFewest, std::min(std::max(for_memory, for_cache), pages));
    return {static_cast<int>(count), static_cast<int>(std::clamp<uint64>(pages / count, 1, kMostBlockPages)) * BLCKSZ};
}

Parts::Parts(Shape shape, SharedFileSet *shared) : files_(make_array<Spill>(shape.count, shape.block_bytes)) {
    for (int part = 0; shared != nullptr && part < count(); part++)
        files_[part].create_shared(*shared, part);
}

void Parts::finish_writing() {
    for (Spill &file : files_)
        file.finish_writing();
}

} // namespace hevo
