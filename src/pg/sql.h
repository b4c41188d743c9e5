// Running a statement of our own.
#pragma once

#include "pg/server.h"

namespace hevo {

// Returns the number of rows. `table`, if valid, is the statement's $1, as a regclass.
inline uint64 run_sql(const char *statement, Oid table = InvalidOid) {
    Oid type = REGCLASSOID;
    Datum argument = ObjectIdGetDatum(table);
    SPI_connect();
    const int status = SPI_execute_with_args(statement, OidIsValid(table) ? 1 : 0, &type, &argument, nullptr, false, 0);
    if (status < 0)
        elog(ERROR, "could not run \"%s\": %s", statement, SPI_result_code_string(status));
    const uint64 rows = SPI_processed;
    SPI_finish();
    return rows;
}

// The tables and views that a prepared query reads, through its views too. Preparing it has locked them.
inline const List *relations_of(SPIPlanPtr query) {
    return static_cast<CachedPlanSource *>(linitial(SPI_plan_get_plan_sources(query)))->relationOids;
}

} // namespace hevo
