// PostgreSQL's geometric types, from the objects that Debezium makes of them.
#pragma once

#include "feed/format.h"

namespace hevo::debezium {

// The text of a point, line, circle, lseg, box, path or polygon.
Given shape_from(const Json &value, Oid type);

} // namespace hevo::debezium
