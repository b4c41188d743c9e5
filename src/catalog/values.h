// Comparing a history's values: keys by their type's equality, numerics by value, and all else as a dump prints it.
#pragma once

#include "catalog/history.h"

namespace hevo {

class HistorySchema final : public Schema {
public:
    explicit HistorySchema(const History &history) : Schema(history.roles, history.by_first_name), history_(history) {}

    int compare_values(int column, Value left, Value right) const override;
    bool same_spelling(const Cell *left, const Cell *right) const override;
    int compare_annotations(Value left, Value right) const override;
    std::optional<bool> replaced(Value annotation, int column, const Cell &cell) const override;

private:
    const History &history_;
};

// The same rule, for values that are no history's.
Column column_of_type(Oid type);
bool same_cell(const Column &column, const Cell &left, const Cell &right);

bool same_identity(const History &history, const Cell *left, const Cell *right);
// Columns of a type that cannot be hashed are left out.
uint64 identity_hash(const History &history, const Cell *cells);
bool has_hashable_identity(const History &history);

// Copies what the event points to into the present context.
void copy_contents(const History &history, Event &event);

// For a message: (id)=(42).
const char *spelled_identity(const History &history, const Cell *cells);

} // namespace hevo
