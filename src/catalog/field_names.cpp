#include "catalog/field_names.h"

#include "catalog/names.h"
#include "pg/sha256.h"

namespace hevo {
namespace {

constexpr std::size_t kHashBytes = 6;

bool ends_in_hash(std::string_view name) {
    return name.size() > 2 * kHashBytes && name[name.size() - 2 * kHashBytes - 1] == '_';
}

} // namespace

const char *column_name_for(std::string_view field) {
    const char *name = c_string(field);
    if (!field.empty() && field.size() < NAMEDATALEN && !is_reserved(name) && SystemAttributeByName(name) == nullptr)
        return name;
    // Underscores go, as a reserved prefix would stay reserved.
    const char *stem = name + (is_reserved(name) ? strspn(name, "_") : 0);
    const int kept = pg_mbcliplen(stem, static_cast<int>(strlen(stem)), NAMEDATALEN - 2 - 2 * kHashBytes);
    return psprintf("%.*s_%s", kept, stem, TextDatumGetCString(hex_text(sha256(field).view().substr(0, kHashBytes))));
}

std::string_view cut_name(std::string_view name) {
    if (name.size() < NAMEDATALEN)
        return name;
    return name.substr(0, pg_mbcliplen(name.data(), static_cast<int>(name.size()), NAMEDATALEN - 1));
}

bool names_field(std::string_view name, std::string_view field) {
    return same_ignoring_case(name, field) || same_ignoring_case(name, cut_name(field)) ||
           (ends_in_hash(name) && name == column_name_for(field));
}

} // namespace hevo
