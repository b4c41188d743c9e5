// Memory for the work on one key. It is also the present context, so that it frees what PostgreSQL allocates.
#pragma once

#include "pg/memory.h"

namespace hevo {

class KeyArena final : public Arena {
public:
    KeyArena() : present_(new_context("hevo key")) {}

    void *allocate(std::size_t bytes) override { return MemoryContextAllocHuge(present_, bytes); }

    void clear();
    // Turns to a second context once the present one is large. That one stays readable until the next turn.
    bool renew();
    // A context that only clear() frees.
    MemoryContext lasting();

private:
    MemoryContext present_;
    MemoryContext former_ = nullptr;
    MemoryContext lasting_ = nullptr;
};

} // namespace hevo
