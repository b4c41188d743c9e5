// A schema whose values are letters. They live in an arena, as text does in the server, so a stale one shows.
#pragma once

#include <deque>

#include "core/schema.h"
#include "support/notation.h"

namespace hevo::test {

class HeapArena final : public Arena {
public:
    void *allocate(std::size_t bytes) override;
    // Overwrites all that was allocated, and keeps it from being handed out again.
    void poison();

private:
    std::deque<std::vector<char>> blocks_;
    std::size_t poisoned_ = 0;
};

class LetterSchema final : public Schema {
public:
    LetterSchema();

    int compare_values(int column, Value left, Value right) const override;
    bool same_spelling(const Cell * /*left*/, const Cell * /*right*/) const override { return true; }
    int compare_annotations(Value left, Value right) const override;
    std::optional<bool> replaced(Value annotation, int column, const Cell &cell) const override;
};

const Cell *cells_of(Arena &arena, const std::string &row);
std::string row_of(const Cell *cells);

// A fresh event.
Event *event_of(Arena &arena, const Change &change, LoadId load = 1, std::int64_t arrival = 0);

} // namespace hevo::test
