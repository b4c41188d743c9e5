// The names of a message's fields, which unlike those of columns can be anything.
#pragma once

#include "pg/text.h"

namespace hevo {

// The column that a field adds. A name that no column can have ends in a hash of the whole, so two never become one.
const char *column_name_for(std::string_view field);

// What PostgreSQL makes of a name that is too long, as in CREATE TABLE.
std::string_view cut_name(std::string_view name);

// Whether a name in a setting means the field, in any case: it is the field's own, its cut name, or its column's.
bool names_field(std::string_view name, std::string_view field);

} // namespace hevo
