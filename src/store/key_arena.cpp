#include "store/key_arena.h"

namespace hevo {

void KeyArena::clear() {
    if (lasting_ != nullptr)
        MemoryContextReset(lasting_);
    MemoryContextReset(present_);
    MemoryContextSwitchTo(present_);
}

bool KeyArena::renew() {
    constexpr Size kLarge = 1 << 20;
    if (present_->mem_allocated < kLarge)
        return false;
    if (former_ == nullptr)
        former_ = new_context("hevo key", present_->parent);
    std::swap(present_, former_);
    MemoryContextReset(present_);
    MemoryContextSwitchTo(present_);
    return true;
}

MemoryContext KeyArena::lasting() {
    if (lasting_ == nullptr)
        lasting_ = new_context("hevo key", present_->parent);
    return lasting_;
}

} // namespace hevo
