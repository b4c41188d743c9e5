// The rules at their plainest: keep every event, and derive the whole history anew each time.
#pragma once

#include "support/notation.h"

namespace hevo::test {

class Model {
public:
    // Loads are numbered from 1. Returns how many of the changes were repeats.
    int load(const Batch &batch);
    void unload(LoadId load);

    Periods periods() const;
    std::string active_row() const;

private:
    struct Loaded : Change {
        LoadId load;
        Time moved_to = 0;
    };
    std::vector<Loaded> in_order() const;
    bool spares(const Change &change, const std::string &state) const;

    std::vector<Loaded> events_; // in order of arrival
    LoadId last_load_ = kNoLoad;
};

} // namespace hevo::test
