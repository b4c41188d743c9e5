// The columns that a memo table has besides the history's data columns. 38_storage.sql creates them.
#pragma once

#include "pg/server.h"

namespace hevo::memo_column {

enum Name {
    kMillisecond,
    kPlace,
    kTime,
    kSequence,
    kIngestedAt,
    kLoadId,
    kOp,
    kOrigin,
    kOmitsValues,
    kBegan,
    kUnchanged,
    kLink,
    // A table from 0.1.0 that is as wide as PostgreSQL allows has no room for these.
    kMovedBy,
    kLog,
    kSkew,
    kSubsequence,
    kNamesRow,
    kCount
};

struct Definition {
    const char *name;
    Oid type;
};

constexpr std::array<Definition, kCount> kDefinitions{{
    {"__hevo_memo_millisecond", TIMESTAMPTZOID},
    {"__hevo_memo_place", INT4OID},
    {"__hevo__source_modified_at", TIMESTAMPTZOID},
    {"__hevo__sequence", INT8OID},
    {"__hevo__ingested_at", TIMESTAMPTZOID},
    {"__hevo__load_id", INT8OID},
    {"__hevo_op_type", CHAROID},
    {"__hevo_memo_origin", CHAROID},
    {"__hevo_memo_echo", BOOLOID},
    {"__hevo_memo_began", BOOLOID},
    {"__hevo__unchanged", BYTEAOID},
    {"__hevo_memo_link", JSONBOID},
    {"__hevo_memo_moved_by", INT8OID},
    {"__hevo_memo_log", INT8OID},
    {"__hevo_memo_skew", INT8OID},
    {"__hevo_memo_subsequence", BYTEAOID},
    {"__hevo_memo_names_row", BOOLOID},
}};

} // namespace hevo::memo_column
