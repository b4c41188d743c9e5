#include "catalog/names.h"

#include "pg/sha256.h"

namespace hevo {
namespace {

constexpr std::array<std::pair<const char *, Control>, 11> kControls{{
    {kMetaNames[kSourceModifiedAt], Control::Time},
    {"__hevo_source_modified_at", Control::Time},
    {kMetaNames[kIngestedAt], Control::IngestedAt},
    {"__hevo_ingested_at", Control::IngestedAt},
    {kMetaNames[kOpType], Control::Op},
    {kMetaNames[kMarkedDeleted], Control::MarkedDeleted},
    {kMetaNames[kSequence], Control::Sequence},
    {"__hevo__unchanged", Control::Unchanged},
    {kIdName, Control::Id},
    {"__hevo__file_name", Control::FileName},
    {"__hevo__row_number", Control::RowNumber},
}};

bool has_prefix(const char *name, std::string_view prefix) {
    return *name == prefix.front() && pg_strncasecmp(name, prefix.data(), prefix.size()) == 0;
}

} // namespace

const char *name_of(Control control) {
    for (const auto &[spelling, named] : kControls)
        if (named == control)
            return spelling;
    return nullptr;
}

std::optional<Control> control_named(const char *name) {
    if (has_prefix(name, "__hevo_"))
        for (const auto &[spelling, control] : kControls)
            if (pg_strcasecmp(name, spelling) == 0)
                return control;
    return {};
}

bool is_reserved(const char *name) {
    return has_prefix(name, "__hevo_") && (control_named(name) || has_prefix(name, "__hevo_memo_") ||
                                           std::any_of(kMetaNames.begin(), kMetaNames.end(), [&](const char *meta) {
                                               return pg_strcasecmp(name, meta) == 0;
                                           }));
}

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
