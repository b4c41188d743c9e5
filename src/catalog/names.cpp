#include "catalog/names.h"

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

} // namespace hevo
