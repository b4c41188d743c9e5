#include "support/letters.h"

#include <algorithm>
#include <array>

namespace hevo::test {
namespace {

constexpr std::array<Role, kColumns> kRoles{Role::Tracked, Role::Tracked, Role::Untracked};
constexpr std::array<int, kColumns> kComparisonOrder{0, 1, 2};

const char *letters_at(Value value) {
    return reinterpret_cast<const char *>(value);
}

char letter_of(const Cell &cell) {
    if (cell.is_set())
        return *letters_at(cell.value);
    return cell.is_null() ? '-' : '?';
}

} // namespace

void *HeapArena::allocate(std::size_t bytes) {
    return blocks_.emplace_back(bytes).data();
}

void HeapArena::poison() {
    for (; poisoned_ < blocks_.size(); poisoned_++)
        std::fill(blocks_[poisoned_].begin(), blocks_[poisoned_].end(), '#');
}

LetterSchema::LetterSchema() : Schema({kRoles.data(), kColumns}, {kComparisonOrder.data(), kColumns}) {}

int LetterSchema::compare_values(int /*column*/, Value left, Value right) const {
    return *letters_at(left) - *letters_at(right);
}

int LetterSchema::compare_annotations(Value left, Value right) const {
    return std::strcmp(letters_at(left), letters_at(right));
}

std::optional<bool> LetterSchema::replaced(Value annotation, int column, const Cell &cell) const {
    const char letter = letters_at(annotation)[column];
    return letter == '?' ? std::nullopt : std::optional(letter == letter_of(cell));
}

const Cell *cells_of(Arena &arena, const std::string &row) {
    Cell *cells = arena.array<Cell>(kColumns);
    for (int column = 0; column < kColumns; column++) {
        const char letter = row.empty() ? '-' : row.at(column);
        if (letter == '-')
            cells[column] = {};
        else
            cells[column] = letter == '?' ? Cell::unchanged() : Cell::of(reinterpret_cast<Value>(arena.copy(letter)));
    }
    return cells;
}

std::string row_of(const Cell *cells) {
    std::string row;
    for (int column = 0; column < kColumns; column++)
        row += letter_of(cells[column]);
    return row;
}

Event *event_of(Arena &arena, const Change &change, LoadId load, std::int64_t arrival) {
    Event event;
    event.time = change.time;
    event.sequence = change.sequence;
    event.ingested_at = change.ingested_at;
    event.log = change.log;
    event.subsequence = change.subsequence;
    event.load = load;
    event.arrival = arrival;
    event.cells = cells_of(arena, change.row);
    event.annotation = reinterpret_cast<Value>(change.replaced);
    if (change.row.empty())
        event.op = Op::Delete;
    else
        event.op = change.origin == Origin::Change ? Op::Update : Op::Read;
    event.op = change.op.value_or(event.op);
    event.names_row = event.is_delete() && !change.row.empty();
    event.origin = change.origin;
    event.fresh = true;
    return arena.copy(event);
}

} // namespace hevo::test
