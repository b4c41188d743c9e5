// Running a statement of our own.
#pragma once

#include "pg/memory.h"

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

// For a column whose values are passed by value, and never NULL.
inline Span<const Datum> first_column_of(const char *query) {
    Vector<Datum> values = make_vector<Datum>();
    SPI_connect();
    if (const int status = SPI_execute(query, false, 0); status != SPI_OK_SELECT)
        elog(ERROR, "could not run \"%s\": %s", query, SPI_result_code_string(status));
    bool is_null;
    for (uint64 row = 0; row < SPI_processed; row++)
        values.push(SPI_getbinval(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, 1, &is_null));
    SPI_finish();
    return values;
}

// The tables and views that a prepared query reads, through its views too. Preparing it has locked them.
inline const List *relations_of(SPIPlanPtr query) {
    return static_cast<CachedPlanSource *>(linitial(SPI_plan_get_plan_sources(query)))->relationOids;
}

} // namespace hevo
