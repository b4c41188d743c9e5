#include "pg/sql_text.h"

namespace hevo {

void SqlList::add(const char *format, ...) {
    if (!empty())
        appendStringInfoString(&text_, separator_);
    for (;;) {
        va_list arguments;
        va_start(arguments, format);
        const int lacking = appendStringInfoVA(&text_, format, arguments);
        va_end(arguments);
        if (lacking == 0)
            return;
        enlargeStringInfo(&text_, lacking);
    }
}

const char *type_name(Oid type, int32 typmod) {
    return format_type_extended(type, typmod, FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);
}

} // namespace hevo
