// Lets an input's column change its type. PostgreSQL refuses that while a rule reads the column, so the rules of
// derived histories let go of it before the statement, and are parsed again afterwards.
#pragma once

#include "pg/server.h"

namespace hevo::derive {

void release_retyped_columns(const AlterTableStmt &statement);
void rebind_retyped_columns(const AlterTableStmt &statement);

} // namespace hevo::derive
