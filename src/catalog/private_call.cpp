#include "catalog/private_call.h"

#include "catalog/tables.h"

extern "C" {
#include "catalog/pg_authid.h"
#include "parser/parse_func.h"
}

namespace hevo {

Datum call_private(const char *name, std::initializer_list<Datum> arguments) {
    check_catalog_version();
    const auto count = static_cast<short>(arguments.size());
    ObjectWithArgs *wanted = makeNode(ObjectWithArgs);
    wanted->objname = list_make2(makeString(pstrdup("hevo_internal")), makeString(pstrdup(name)));
    wanted->args_unspecified = true;
    FmgrInfo function;
    fmgr_info(LookupFuncWithArgs(OBJECT_FUNCTION, wanted, false), &function);
    if (function.fn_nargs != count)
        elog(ERROR, "function hevo_internal.%s does not take %d arguments", name, count);

    auto *call = static_cast<FunctionCallInfo>(palloc0(SizeForFunctionCallInfo(count)));
    InitFunctionCallInfoData(*call, &function, count, DEFAULT_COLLATION_OID, nullptr, nullptr);
    for (int i = 0; i < count; i++)
        call->args[i] = {arguments.begin()[i], false};
    const Datum result = FunctionCallInvoke(call);
    if (call->isnull)
        elog(ERROR, "function hevo_internal.%s returned NULL", name);
    CommandCounterIncrement();
    return result;
}

Datum call_privileged(const char *name, std::initializer_list<Datum> arguments) {
    Oid caller;
    int restrictions;
    GetUserIdAndSecContext(&caller, &restrictions);
    SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, restrictions | SECURITY_LOCAL_USERID_CHANGE); // an abort undoes it
    const Datum result = call_private(name, arguments);
    SetUserIdAndSecContext(caller, restrictions);
    return result;
}

} // namespace hevo
