// The module's part of hevo.track_schema: telling when extension/definitions/55_track_schema.sql has work to do.
#pragma once

#include "catalog/history.h"
#include "catalog/trackings.h"

namespace hevo {

// Returns a jsonb array with an object for each table: live_table, history and reason.
Datum track_schema(Name live, Name histories, Datum exclude, bool audit);
void detach_schema(Name live);
void rename_schema(const char *former, const char *present);

// Whether hevo.track_schema made the history, or one for the table.
bool is_schema_history(const History &history);
bool has_schema_history(Oid table);

// For tables that a migration made or altered: tracks the new ones, and lets histories follow names and owners.
void mirror_tracked_schemas(Span<const Oid> tables, Snapshot earlier);

// The history that the table has had so far loses the columns that are excluded for the one that it joins.
void note_attached_partition(Oid root, Oid partition);
// The partition is a table of its own from now on, with the exclusions of the one that it has left.
void note_detached_partition(Oid parent, Oid partition);

// For a table whose records are now told apart otherwise: closes the history that hevo.track_schema made for it, and
// makes another. Returns false, and does nothing, if the table has no key to begin with.
bool begin_new_history(Oid live);

// Does that if the table has a new key, and the key of such a history would refuse rows that the table takes.
void mirror_key(const Tracking &tracking);

} // namespace hevo
