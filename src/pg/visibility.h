// DDL is not subject to snapshots. A snapshot from before it shows the old catalogs, and a table that was rewritten or
// truncated as empty. A plain query takes its locks before its snapshot, but a function that it calls cannot.
#pragma once

#include "pg/guard.h"

namespace hevo {

// The rows of pg_class, pg_attribute, pg_attrdef or pg_inherits about one relation. With no snapshot, as of the latest
// commit.
void each_catalog_row(Oid catalog, Oid relation, Snapshot snapshot, Callback<HeapTuple> visit);

// For a row that was read as of the latest commit.
bool sees_catalog_row(Snapshot snapshot, HeapTuple row);
// Whether the table's owner and columns are still what the snapshot shows.
bool sees_definition(Snapshot snapshot, Oid table);

// These raise a serialization failure unless the active snapshot can read the relations. The caller has them locked.
void check_columns_are_visible(Oid relation);
void check_rows_are_visible(const List *relations); // with their partitions

} // namespace hevo
