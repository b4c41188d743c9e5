#include "sources/rows/exclusions.h"

#include "catalog/names.h"
#include "sources/rows/converter.h"

namespace hevo {
namespace {

// Calls visit(head, rest) for each dot, since a key may have dots of its own.
template <typename Visit> void each_split(std::string_view path, Visit visit) {
    for (std::size_t dot = path.find('.'); dot != std::string_view::npos; dot = path.find('.', dot + 1))
        visit(path.substr(0, dot), path.substr(dot + 1));
}

bool mentions(std::string_view text, std::string_view path) {
    return strstr(lower_case(text), lower_case(path.substr(path.rfind('.') + 1))) != nullptr;
}

// Its letters may be escaped.
bool may_hold(std::string_view text, std::string_view path) {
    text = trimmed(text);
    return (starts_with(text, "{") || starts_with(text, "[")) &&
           (mentions(text, path) || text.find("\\u") != std::string_view::npos);
}

Json without(const Json &value, std::string_view path) {
    check_stack_depth();
    if (value.is_string() && may_hold(value.text(), path)) {
        const Json whole = Json::parse(value.text());
        const std::string_view kept = without(whole, path).spelled();
        return kept == whole.spelled() ? value : Json::string(kept);
    }
    if (value.is_array())
        return map_elements(value, [&](const Json &element) { return std::optional(without(element, path)); });
    return map_members(value, [&](std::string_view key, Json member) -> std::optional<Json> {
        if (same_ignoring_case(key, path))
            return {};
        each_split(path, [&](std::string_view head, std::string_view rest) {
            if (same_ignoring_case(key, head))
                member = without(member, rest);
        });
        return member;
    });
}

} // namespace

Exclusions::Exclusions(Names excluded)
    : names_(excluded), has_nested_(std::any_of(names_.begin(), names_.end(),
                                                [](const char *name) { return strchr(name, '.') != nullptr; })) {}

bool Exclusions::excludes(std::string_view field) const {
    return std::any_of(names_.begin(), names_.end(), [&](const char *name) { return names_field(name, field); });
}

bool Exclusions::excludes_part_of(std::string_view field) const {
    bool found = false;
    for (const char *name : names_)
        each_split(name, [&](std::string_view head, std::string_view /*rest*/) { found |= names_field(head, field); });
    return found;
}

Json Exclusions::filter_value(std::string_view field, const Json &value) const {
    Json kept = value;
    for (const char *name : names_)
        each_split(name, [&](std::string_view head, std::string_view rest) {
            if (names_field(head, field))
                kept = without(kept, rest);
        });
    return kept;
}

Json Exclusions::filter_record(const Json &record) const {
    check_stack_depth();
    if (record.is_array())
        return map_elements(record, [&](const Json &element) { return std::optional(filter_record(element)); });
    if (record.is_string())
        return is_mentioned_in(record.text()) ? Json() : record;
    return map_members(record, [&](std::string_view field, const Json &value) {
        return excludes(field) ? std::nullopt : std::optional(filter_value(field, value));
    });
}

Cell Exclusions::filter_cell(const Column &column, Cell cell) const {
    if (column.base_type == JSONBOID)
        return Cell::of(filter_value(column.name, Json::of(cell.value)).jsonb());
    if (column.base_type != JSONOID && TypeCategory(column.base_type) != TYPCATEGORY_STRING) {
        const Json value = Json::of(value_as_jsonb(cell.value, column.base_type));
        if (filter_value(column.name, value).spelled() != value.spelled())
            ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                    errmsg("an excluded part cannot be taken out of type %s", format_type_be(column.base_type)),
                    errhint("Exclude the whole column, or give it type jsonb in the history."));
        return cell;
    }
    const std::string_view whole = printed(cell.value, column.base_type);
    const std::string_view kept = filter_value(column.name, Json::string(whole)).text();
    // What is left is spaced anew, and may no longer fit its column.
    return kept == whole ? cell : Converter(TEXTOID, -1, column.type.oid, column.type.typmod).convert(text_datum(kept));
}

bool Exclusions::is_mentioned_in(std::string_view text) const {
    return std::any_of(names_.begin(), names_.end(), [&](const char *name) { return mentions(text, name); });
}

} // namespace hevo
