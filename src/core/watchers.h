// What a load can ask to be told while its events are merged.
#pragma once

#include "core/event.h"

namespace hevo {

class RepeatWatcher {
public:
    // A fresh event is dropped as a repeat of one that this load brought.
    virtual void repeats(LoadId original) = 0;

protected:
    ~RepeatWatcher() = default;
};

class ValueWatcher {
public:
    // A fresh event, which is no delete or repeat, follows a state of its record. If it is late, the untracked values
    // in `before` may be those of a later event. Need not return.
    virtual void follows(const Event &fresh, const Cell *before, bool is_late) = 0;

protected:
    ~ValueWatcher() = default;
};

// Either may be nullptr.
struct Watchers {
    RepeatWatcher *repeats = nullptr;
    ValueWatcher *values = nullptr;
};

} // namespace hevo
