// Keeps the stored scopes of a history true to its columns and to its erasures.
#pragma once

#include "catalog/erasures.h"

namespace hevo {

// Whether a snapshot that no seal has passed has this column in its scope.
bool is_in_a_scope(const pg_uuid_t &history, int column_number);

// Converts the scopes' values as ALTER COLUMN ... TYPE has converted the history's. The memo table has the old type.
void retype_scopes(Oid history, Oid memo_table, const AlterTableCmd &command);

// Follows ALTER TYPE ... RENAME VALUE, for a column of that enum.
void relabel_scopes(const pg_uuid_t &history, int column_number, const AlterEnumStmt &renaming);

// The scope without the keys that it spells and that were erased at or after this time.
Datum without_erased_keys(const History &history, Erasures &erasures, Datum scope, Time time);
void erase_from_scopes(const History &history);

} // namespace hevo
