#include "pg/guard.h"

namespace hevo {
namespace {

bool is_fault_of_data(int code) {
    switch (ERRCODE_TO_CATEGORY(code)) {
    case ERRCODE_CONNECTION_EXCEPTION:
    case ERRCODE_INVALID_TRANSACTION_STATE:
    case ERRCODE_TRANSACTION_ROLLBACK:
    case ERRCODE_INSUFFICIENT_RESOURCES:
    case ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE:
    case ERRCODE_OPERATOR_INTERVENTION:
    case ERRCODE_SYSTEM_ERROR:
        return false;
    default:
        return code != ERRCODE_INSUFFICIENT_PRIVILEGE && code != ERRCODE_DATA_CORRUPTED &&
               code != ERRCODE_INDEX_CORRUPTED;
    }
}

ErrorData *catch_any(Work work) {
    MemoryContext context = CurrentMemoryContext;
    ErrorData *volatile error = nullptr;
    PG_TRY();
    work();
    PG_CATCH();
    MemoryContextSwitchTo(context);
    error = CopyErrorData();
    FlushErrorState();
    PG_END_TRY();
    return error;
}

ErrorData *catch_in_subtransaction(Work work) {
    MemoryContext context = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    BeginInternalSubTransaction(nullptr);
    MemoryContextSwitchTo(context);

    ErrorData *error = catch_any(work);
    if (error == nullptr)
        ReleaseCurrentSubTransaction();
    else
        RollbackAndReleaseCurrentSubTransaction();
    MemoryContextSwitchTo(context);
    CurrentResourceOwner = owner;
    return error;
}

ErrorData *pass_on_unless_data(ErrorData *error) {
    if (error != nullptr && !is_fault_of_data(error->sqlerrcode))
        ReThrowError(error);
    return error;
}

} // namespace

void run_then(Work work, Work cleanup) {
    PG_TRY();
    work();
    PG_FINALLY();
    cleanup();
    PG_END_TRY();
}

ErrorData *catch_to_reword(Work work) {
    return pass_on_unless_data(catch_any(work));
}

ErrorData *catch_to_continue(Work work) {
    return pass_on_unless_data(catch_in_subtransaction(work));
}

ErrorData *catch_lasting_error(Work work) {
    ErrorData *error = catch_in_subtransaction(work);
    if (error != nullptr && ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_INSUFFICIENT_RESOURCES)
        return error;
    return pass_on_unless_data(error);
}

ErrorData *catch_all_to_continue(Work work) {
    ErrorData *error = catch_in_subtransaction(work);
    if (error != nullptr && error->funcname != nullptr && strcmp(error->funcname, "ProcessInterrupts") == 0)
        ReThrowError(error);
    return error;
}

} // namespace hevo
