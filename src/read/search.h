// Finds what a skip scan can use among the conditions on a table.
#pragma once

#include "pg/nodes.h"

namespace hevo {

// Every row that passes the conditions is among those that a skip scan with these bounds gives. They are expressions
// that stay the same throughout one scan.
struct Search {
    Node *since = nullptr;  // a value of SQL's NULL is no bound
    Node *until = nullptr;  // likewise; nullptr for a search at the instant `since`, where NULL finds nothing
    List *values = NIL;     // of the first columns of the identity
    List *types = NIL;      // of those values, as their operators take them
    List *equalities = NIL; // the conditions that gave them

    // `index` is the table's primary key, and `conditions` are RestrictInfos. None unless they ask about a time.
    static std::optional<Search> among(PlannerInfo *root, const IndexOptInfo &index, const List *conditions);
};

// The primary key of a table, if its last column is __hevo__valid_from. Cheap enough to ask about any table.
IndexOptInfo *find_version_index(const RelOptInfo &table, Oid table_oid);

// Whether the table is a history or a partition of one, and the index begins with its identity. Only then is it
// certain that the rows with one key do not overlap.
bool is_key_of_history(const IndexOptInfo &index, Oid table_oid);

} // namespace hevo
