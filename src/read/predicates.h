// A version's period, spelled as comparisons of its columns. They use only built-in immutable operators, so that
// statistics, indexes and postgres_fdw can make use of them.
#pragma once

#include "pg/nodes.h"
#include "read/period.h"

namespace hevo {

// The expressions for a version's columns.
struct VersionFields {
    Node *valid_from;
    Node *valid_to;
    Node *marked_deleted;
    Node *is_active; // or nullptr

    // None if the row's columns are not known until it is read, or should not be evaluated more than once.
    static std::optional<VersionFields> of(PlannerInfo *root, Node *row);
};

bool is_repeatable(PlannerInfo *root, Node *expression);

// An instant, as the type of the column that it is compared with.
Node *stored_like(const Node *column, Node *instant);

// The results are not yet simplified.
Node *ends_after(const VersionFields &version, Node *stored_instant);
Node *valid_at(const VersionFields &version, Node *instant);
Node *valid_during(const VersionFields &version, Node *since, Node *until);

} // namespace hevo
