// Repeats ALTER COLUMN ... TYPE on a history's memo table. Only the statement itself has the USING expression.
#pragma once

#include "pg/server.h"

namespace hevo {

// Comes after the statement has run, with the rights of whoever ran it.
void mirror_type_changes(const AlterTableStmt &statement);

} // namespace hevo
