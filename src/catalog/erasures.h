// Tells a load which of its events are about records that hevo.erase has removed.
#pragma once

#include "catalog/history.h"

namespace hevo {

class Erasures {
public:
    explicit Erasures(const History &history) : history_(history) {}

    // Whether the record was erased at or after this time.
    bool cover(const Cell *record, Time time) {
        return history_.has_erasures && time <= newest_ && look_up(record, time);
    }

private:
    bool look_up(const Cell *record, Time time);
    void summarize();

    const History &history_;
    MemoryContext context_ = CurrentMemoryContext;
    int64 searches_ = 0;

    // A large load reads all erasures once, and then searches the table only for a likely match.
    std::optional<Span<const uint32>> prefixes_; // the first bytes of each digest, in order
    Time newest_ = kNever;
};

} // namespace hevo
