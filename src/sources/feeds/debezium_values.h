// Debezium's types and encodings. A field's type is its entry in the schema envelope, or null where there is none.
#pragma once

#include "sources/feeds/format.h"

namespace hevo::debezium {

Oid stated_type(const Json &type);
// Empty where the JSON is to be taken as it is.
std::optional<Given> read_encoded(const Field &field, const Column &column);

} // namespace hevo::debezium
