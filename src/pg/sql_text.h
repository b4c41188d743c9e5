// Pieces of the statements that are put together as text.
#pragma once

#include "pg/server.h"

namespace hevo {

// Text with a separator between its items.
class SqlList {
public:
    explicit SqlList(const char *separator = ", ") : separator_(separator) { initStringInfo(&text_); }

    void add(const char *format, ...) pg_attribute_printf(2, 3);
    bool empty() const { return text_.len == 0; }
    const char *sql(const char *if_empty = "") const { return empty() ? if_empty : text_.data; }

private:
    const char *separator_;
    StringInfoData text_{};
};

// With its schema, so that no search_path can mistake it.
const char *type_name(Oid type, int32 typmod = -1);

} // namespace hevo
