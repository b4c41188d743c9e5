// The text of a query without the values that are written in it.
#pragma once

namespace hevo {

// Each constant becomes a parameter, as in pg_stat_statements, and each comment a space.
const char *without_constants(const char *query);

} // namespace hevo
