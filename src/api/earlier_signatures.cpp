// A dump names a function in GRANT and REVOKE by all its arguments, and some functions have gained arguments since.

#include "api/call.h"

extern "C" {
#include "parser/parse_func.h"
}

namespace hevo {
namespace {

// Whether it names a function in schema hevo as 85_earlier_signatures.sql says that it was.
bool is_earlier_signature(const ObjectWithArgs &function) {
    if (function.args_unspecified || list_length(function.objname) != 2 ||
        strcmp(strVal(linitial(function.objname)), "hevo") != 0)
        return false;
    ObjectWithArgs earlier = function;
    earlier.objname = lappend(lappend(NIL, makeString(pstrdup("hevo_internal"))),
                              makeString(psprintf("%s_0_1", strVal(lsecond(function.objname)))));
    return OidIsValid(LookupFuncWithArgs(OBJECT_ROUTINE, &earlier, true));
}

} // namespace

// Runs before the statement, and takes the arguments out of it. These names are not overloaded.
HEVO_FUNCTION(hevo_resolve_earlier_signatures) {
    Node *node =
        CALLED_AS_EVENT_TRIGGER(fcinfo) ? reinterpret_cast<EventTriggerData *>(fcinfo->context)->parsetree : nullptr;
    const List *objects = node != nullptr && IsA(node, GrantStmt) ? castNode(GrantStmt, node)->objects : NIL;
    for (int i = 0; i < list_length(objects); i++) {
        auto *function = static_cast<ObjectWithArgs *>(list_nth(objects, i));
        if (IsA(function, ObjectWithArgs) && is_earlier_signature(*function)) {
            function->objargs = function->objfuncargs = NIL;
            function->args_unspecified = true;
        }
    }
    PG_RETURN_VOID();
}

} // namespace hevo
