// What the reading functions need of the module, so that DDL which they waited for cannot hide rows from them.

#include "api/call.h"
#include "pg/sql.h"
#include "pg/visibility.h"

extern "C" {
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
}

namespace hevo {
namespace {

// InvalidOid unless the planner can tell.
Oid relation_named_by(Node *argument) {
    if (exprType(argument) != REGCLASSOID)
        return get_typ_typrelid(exprType(argument));
    const bool is_known = IsA(argument, Const) && !castNode(Const, argument)->constisnull;
    return is_known ? DatumGetObjectId(castNode(Const, argument)->constvalue) : InvalidOid;
}

} // namespace

// A planner support function. It takes the history's lock before the statement takes the snapshot that it runs with.
HEVO_FUNCTION(hevo_lock_while_planning) {
    Node *request = reinterpret_cast<Node *>(PG_GETARG_POINTER(0));
    if (IsA(request, SupportRequestSimplify)) {
        const Oid relation =
            relation_named_by(static_cast<Node *>(linitial(castNode(SupportRequestSimplify, request)->fcall->args)));
        if (OidIsValid(relation)) {
            LockRelationOid(relation, AccessShareLock);
            if (get_rel_relkind(relation) != '\0')
                find_all_inheritors(relation, AccessShareLock, nullptr);
        }
    }
    PG_RETURN_POINTER(nullptr);
}

// For where that came too late: in a cached plan, above READ COMMITTED, or behind a view.
HEVO_FUNCTION(hevo_begin_reading) {
    const Oid relation = PG_GETARG_OID(0);
    const char *query = psprintf("SELECT FROM %s", qualified_name(relation));
    SPI_connect();
    check_rows_are_visible(relations_of(SPI_prepare(query, 0, nullptr)));
    SPI_finish();
    check_columns_are_visible(relation);
    PG_RETURN_VOID();
}

} // namespace hevo
