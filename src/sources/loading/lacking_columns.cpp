#include "sources/loading/lacking_columns.h"

#include "sources/rows/row_decoder.h"

namespace hevo {
namespace {

struct Rename {
    const char *former;
    const char *present;
};

// Among the pairs of a column that went and one that came, the one whose names are most alike.
std::optional<Rename> likely_rename(Names gone, Names added) {
    std::optional<Rename> likeliest;
    double least = DBL_MAX;
    for (const char *former : gone)
        for (const char *present : added) {
            CHECK_FOR_INTERRUPTS();
            const double unlikeness =
                edit_distance(former, present) / static_cast<double>(std::max(strlen(former), strlen(present)));
            if (unlikeness < least) {
                least = unlikeness;
                likeliest = {former, present};
            }
        }
    return likeliest;
}

Vector<const char *> names_outside(Names names, Names others) {
    Vector<const char *> outside = make_vector<const char *>();
    for (const char *name : names)
        if (find_name(others, name) < 0)
            outside.push(name);
    return outside;
}

std::optional<Rename> likely_rename(const History &history, Names added, Names missing) {
    if (added.empty() || missing.empty())
        return {};
    return likely_rename(names_outside(missing, columns_last_missing(history)), added);
}

const char *rename_statement(const History &history, const Rename &rename) {
    return psprintf("ALTER TABLE %s RENAME %s TO %s", history.name, quote_identifier(rename.former),
                    quote_identifier(rename.present));
}

const char *array_literal(Names names) {
    return quote_literal_cstr(c_string(printed(text_array(names), TEXTARRAYOID)));
}

// A list that is given to alter_history replaces the one that it had.
const char *call_to_extend(const History &history, const char *setting, Names present, Names more) {
    Vector<const char *> all = names_outside(present, more);
    for (const char *name : more)
        all.push(name);
    return psprintf("hevo.alter_history(%s, %s => %s)", quote_literal_cstr(history.name), setting, array_literal(all));
}

const char *statement_to_add(const History &history, Names added) {
    StringInfoData statement;
    initStringInfo(&statement);
    appendStringInfo(&statement, "ALTER TABLE %s", history.name);
    for (const char *&name : added)
        if (const int column = find_name(history.column_names, name); column >= 0)
            appendStringInfo(
                &statement, "%s ADD %s %s", &name == added.begin() ? "" : ",", quote_identifier(name),
                format_type_with_typemod(history.columns[column].type.oid, history.columns[column].type.typmod));
    return statement.data;
}

} // namespace

LackingColumns *LackingColumns::of(const History &history, const Source &source, const LoadEntry &entry) {
    if (entry.columns_missing.empty() || find_name(history.optional, "*") >= 0 ||
        (history.partial && entry.kind == LoadKind::Changes))
        return nullptr;
    Vector<int> columns = make_vector<int>();
    for (const char *name : names_outside(entry.columns_missing, history.optional))
        columns.push(find_name(history.column_names, name));
    return columns.empty() ? nullptr : make<LackingColumns>(history, source, entry, columns);
}

LackingColumns::LackingColumns(const History &history, const Source &source, const LoadEntry &entry,
                               Span<const int> columns)
    : history_(history), schema_(history), source_(source), entry_(entry), columns_(columns) {}

// Of an untracked column only the newest value counts, which a late event leaves alone.
void LackingColumns::follows(const Event &fresh, const Cell *before, bool is_late) {
    for (const int column : columns_)
        if (before[column].is_set() && !fresh.cells[column].is_unchanged() &&
            !(is_late && history_.roles[column] == Role::Untracked) &&
            schema_.compare(column, before[column], fresh.cells[column]) != 0)
            refuse(fresh, column);
}

void LackingColumns::refuse(const Event &event, int column) const {
    const Names lacking = names_outside(entry_.columns_missing, history_.optional);
    StringInfoData hint;
    initStringInfo(&hint);
    if (const std::optional<Rename> rename = likely_rename(history_, entry_.columns_added, entry_.columns_missing))
        appendStringInfo(&hint, "If the source has renamed \"%s\" to \"%s\", run %s. ", rename->former, rename->present,
                         rename_statement(history_, *rename));
    if (entry_.kind == LoadKind::Changes)
        appendStringInfo(&hint, "To keep the values, stage %s AS %s. ", array_literal(lacking),
                         name_of(Control::Unchanged));
    appendStringInfo(&hint, "If the source no longer has them, call %s.",
                     call_to_extend(history_, "optional", history_.optional, lacking));
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg_plural("%s lacks a column of history %s: %s", "%s lacks columns of history %s: %s", lacking.size(),
                          source_.name(), history_.name, quoted_list(lacking)),
            errdetail("Record %s would lose its value of \"%s\".", spelled_identity(history_, event.cells),
                      history_.column_names[column]),
            errhint("%s", hint.data));
}

void refuse_lacking_control(const History &history, const Source &source, Control control) {
    const bool is_op = control == Control::OwnOp;
    const char *setting = is_op ? "op_column" : "sequence_column";
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("%s lacks \"%s\", the %s of history %s", source.name(),
                   is_op ? history.op_column : history.sequence_column, setting, history.name),
            is_op ? errdetail("Its deletes would be loaded as updates.")
                  : errdetail("Its events of one instant could be put in the wrong order."),
            errhint("Stage that column, even as NULL. Or name another with hevo.alter_history, where %s => '' means "
                    "none.",
                    setting));
}

void check_no_former_names(const History &history, const Source &source) {
    const Vector<const Column *> renamed = columns_under_first_names(history, source);
    if (renamed.empty())
        return;
    const Column &column = *renamed[0];
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("column \"%s\" of %s has been renamed to \"%s\" in history %s", column.first_name, source.name(),
                   column.name, history.name),
            errdetail("Only rows that were loaded before may come under the former name."),
            errhint("Stage it AS %s, with a query. If it is another column by now, add it to the history first.",
                    quote_identifier(column.name)));
}

void carry_over_exclusions(const History &history, LoadEntry &entry) {
    if (!history.excluded.empty() && entry.columns_excluded.empty() && !entry.columns_missing.empty() &&
        entry.versions_added == 0)
        entry.columns_excluded = columns_last_excluded(history);
}

void check_no_renamed_exclusion(const History &history, const Source &source, const LoadEntry &entry) {
    if (entry.columns_added.empty())
        return;
    const Names absent = names_outside(history.excluded, entry.columns_excluded);
    if (absent.empty())
        return;
    const Names previous = columns_last_excluded(history);
    const Names gone = names_outside(absent, names_outside(absent, previous));
    // An excluded column that has just come is taken for the new name of one that went.
    if (gone.size() <= names_outside(entry.columns_excluded, previous).size())
        return;
    const Rename rename = *likely_rename(gone, entry.columns_added);

    // Of a path such as address.line1, it is the first part that has a new name.
    const char *inside = strchr(rename.former, '.');
    const char *wanted = psprintf("%s%s", rename.present, inside != nullptr ? inside : "");
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("\"%s\" of %s may be the excluded \"%s\" under a new name", wanted, source.name(), rename.former),
            errdetail("The batch would add %s to history %s, and lacks %s, which the previous batch had.",
                      quoted_list(entry.columns_added), history.name, quoted_list(gone)),
            errhint("If so, call %s. If it is to be stored, run %s.",
                    call_to_extend(history, "exclude", history.excluded, {&wanted, 1}),
                    statement_to_add(history, entry.columns_added)));
}

void report_lacking_columns(const History &history, const Source &source, Names added, Names missing) {
    if (!missing.empty())
        ereport(NOTICE, errmsg_plural("%s lacks a column of history %s: %s", "%s lacks columns of history %s: %s",
                                      missing.size(), source.name(), history.name, quoted_list(missing)));
    if (const std::optional<Rename> rename = likely_rename(history, added, missing))
        ereport(WARNING, errmsg("column \"%s\" may have been renamed to \"%s\"", rename->former, rename->present),
                errhint("If so, take this load back, drop the new column, run %s, and load again.",
                        rename_statement(history, *rename)));
}

} // namespace hevo
