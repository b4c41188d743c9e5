// The arguments and results of SQL-callable functions.
#pragma once

#include "sources/loading/intake.h"

// Declares a function of the module, whose body follows.
#define HEVO_FUNCTION(name)                                                                                            \
    extern "C" {                                                                                                       \
    PG_FUNCTION_INFO_V1(name);                                                                                         \
    }                                                                                                                  \
    extern "C" PGDLLEXPORT Datum name(PG_FUNCTION_ARGS)

namespace hevo {

void require_argument(FunctionCallInfo fcinfo, int number, const char *name, const char *hint); // refuses NULL
Oid history_argument(FunctionCallInfo fcinfo);                                                  // the first
// The first, as in NULL::subscriptions. The example is a call, for the hint.
Oid history_type_argument(FunctionCallInfo fcinfo, const char *example);
const char *text_argument(FunctionCallInfo fcinfo, int number); // nullptr for NULL
bool flag_argument(FunctionCallInfo fcinfo, int number);        // false for NULL

// Each may be nullptr for its default.
Reading reading_of(const char *on_error, const char *format, const char *object);

void check_may_write(const char *function);
// The first argument, for upkeep by its owner. It keeps loads out until the transaction ends.
const History &history_to_change(FunctionCallInfo fcinfo);

// For a function that SQL can call, but that only the extension itself should.
[[noreturn]] void refuse_outside_call();
const EventTriggerData &event_trigger_of(FunctionCallInfo fcinfo);

// Makes a set-returning function return a tuplestore.
ReturnSetInfo &materialize_result(FunctionCallInfo fcinfo, bits32 flags = 0);
Datum return_results(FunctionCallInfo fcinfo, Span<const LoadEntry> entries);
inline Datum return_result(FunctionCallInfo fcinfo, const LoadEntry &entry) {
    return return_results(fcinfo, {&entry, 1});
}

} // namespace hevo
