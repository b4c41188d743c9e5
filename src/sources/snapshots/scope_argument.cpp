#include "sources/snapshots/scope_argument.h"

#include "catalog/names.h"
#include "catalog/stored_scopes.h"
#include "sources/rows/converter.h"

namespace hevo {
namespace {

[[noreturn]] void refuse_shape(const char *problem) {
    ereport(
        ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("the scope is malformed: %s", problem),
        errhint("Write it as {\"region\": \"eu\", \"tier\": [\"pro\", null], \"placed\": {\"from\": \"2025-01-01\", "
                "\"until\": \"2025-02-01\"}}."));
}

const Column &column_named(const History &history, const char *name) {
    int index = find_name(history.column_names, column_name_for(name));
    if (index < 0)
        index = find_name(history.column_names, c_string(cut_name(name)));
    if (index < 0 || index == history.id_column || history.is_audit_column(index))
        ereport(
            ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("the scope names \"%s\", which is not a data column of history %s", abridged(name), history.name),
            errhint("Name a key column or a tracked one."));
    if (history.roles[index] == Role::Untracked)
        ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
                errmsg("the scope names column \"%s\", which is untracked", history.column_names[index]),
                errdetail("The history does not know what its values were at an earlier time."),
                errhint("Name a key column or a tracked one."));
    return history.columns[index];
}

// As a staged value would be converted.
Json converted(const Json &value, const Column &column) {
    const bool is_for_json = column.base_type == JSONBOID;
    if ((value.is_object() || value.is_array()) && !is_for_json)
        refuse_shape(psprintf("a value of \"%s\" is itself a list or an object", column.name));
    Cell cell;
    const ErrorData *error = catch_to_reword([&] {
        with_default_formats([&] {
            cell =
                is_for_json
                    ? Cell::of(value.jsonb())
                    : Converter(TEXTOID, -1, column.type.oid, column.type.typmod).convert(text_datum(value.spelled()));
        });
    });
    if (error != nullptr || !cell.is_set())
        ereport(ERROR, errcode(error != nullptr ? error->sqlerrcode : ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the scope has \"%s\" for column \"%s\": %s", abridged(value.spelled()), column.name,
                       error != nullptr ? error->message : "it is blank"),
                errhint("Give a value of type %s, or null.",
                        format_type_with_typemod(column.type.oid, column.type.typmod)));
    return stored_value_of(cell.value, column.base_type);
}

void check_range(const Json &range, const Column &column) {
    range.each_member([&](std::string_view bound, const Json & /*value*/) {
        if (bound != "from" && bound != "until")
            refuse_shape(psprintf("the range of \"%s\" has \"%s\", and not \"from\" or \"until\"", column.name,
                                  abridged(bound)));
    });
}

Datum stored_form(const History &history, const Json &given) {
    const Span<bool> is_named = make_array<bool>(history.columns_known);
    JsonObjectBuilder stored;
    given.each_member([&](std::string_view name, const Json &entry) {
        const Column &column = column_named(history, c_string(name));
        if (std::exchange(is_named[column.number], true))
            refuse_shape(psprintf("it names column \"%s\" twice", column.name));
        check_range(entry, column);
        stored.add(stored_name_of(column.number),
                   changed_entry(entry, [&](std::optional<Json> &value) { value = converted(*value, column); }));
    });
    return stored.finish();
}

} // namespace

const Scope *read_scope(const History &history, Datum given, Time at) {
    const Json entries = Json::of(given);
    if (!entries.is_object())
        refuse_shape("it is not a JSON object");
    if (entries.size() == 0)
        return nullptr;
    Datum stored = 0;
    with_default_zone_names([&] { stored = stored_form(history, entries); });
    Erasures erasures(history);
    const Scope *scope = make<Scope>(history, without_erased_keys(history, erasures, stored, at));
    for (const Scope::Entry &entry : scope->entries())
        if (entry.is_range && !entry.may_overlap(entry))
            refuse_shape(psprintf("the range of \"%s\" does not end after it begins", entry.column->name));
    return scope;
}

} // namespace hevo
