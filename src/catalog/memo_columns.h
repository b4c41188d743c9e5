// The columns with which every memo table begins. The history's data columns follow.
#pragma once

#include "pg/server.h"

namespace hevo::memo_table {

// Positions, from 0.
enum { kMillisecond, kPlace, kTime, kSequence, kIngestedAt, kLoadId, kOp, kOrigin, kEcho, kBegan, kUnchanged, kLink };

constexpr std::array<Oid, kLink + 1> kTypes{TIMESTAMPTZOID, INT4OID, TIMESTAMPTZOID, INT8OID, TIMESTAMPTZOID, INT8OID,
                                            CHAROID,        CHAROID, BOOLOID,        BOOLOID, BYTEAOID,       JSONBOID};

} // namespace hevo::memo_table
