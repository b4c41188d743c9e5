// Tracking after a restore of the schema alone. extension/definitions/53_settings_copy.sql has the other half.
#pragma once

#include "pg/server.h"

namespace hevo {

// Call it when a history begins to be fed by a table, and when the names by which it knows its columns change.
void copy_settings(Oid history);

// Gives each history that has lost its settings those of its copy, and has it catch up with its table.
void revive_histories();

// For DDL, which must find the histories that it concerns. It costs little where there is nothing to do.
void revive_histories_if_none();

} // namespace hevo
