// hevo.travel_to.

#include "read/travel.h"
#include "api/call.h"
#include "catalog/tables.h"

namespace hevo {

HEVO_FUNCTION(hevo_travel_to) {
    check_catalog_version();
    travel_to(PG_ARGISNULL(0) ? std::nullopt : std::optional(PG_GETARG_TIMESTAMPTZ(0)));
    PG_RETURN_VOID();
}

} // namespace hevo
