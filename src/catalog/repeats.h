// Which loads sent an event again that an earlier load had brought. The event is stored once, as the earlier load's,
// so only this tells that taking that load back would also take something from the later one.
#pragma once

#include "catalog/history.h"
#include "core/watchers.h"

namespace hevo {

// Collects the loads whose events a running load repeats.
class Repeats final : public RepeatWatcher {
public:
    void repeats(LoadId original) override;
    void log(const History &history, LoadId load) const;

private:
    MemoryContext context_ = CurrentMemoryContext;
    HTAB *originals_ = nullptr;
};

// The oldest of the loads that repeated one of this load's events, and have not been taken back.
std::optional<LoadId> first_to_repeat(const History &history, LoadId original);

// For a load that is taken back: both what it repeated and what repeated it.
void forget_repeats(const History &history, LoadId load);

} // namespace hevo
