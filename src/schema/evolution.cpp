#include "schema/evolution.h"

#include "catalog/coverage.h"
#include "catalog/private_call.h"
#include "pg/sql.h"
#include "schema/widening.h"

extern "C" {
#include "utils/ruleutils.h"
}

namespace hevo {
namespace {

using Kind = ColumnStep::Kind;

const char *spelled_type(const ColumnType &type) {
    const bits16 qualifying = type.oid >= FirstGenbkiObjectId ? FORMAT_TYPE_FORCE_QUALIFY : 0;
    const char *name = format_type_extended(type.oid, type.typmod, FORMAT_TYPE_TYPEMOD_GIVEN | qualifying);
    if (!OidIsValid(type.collation) || type.collation == get_typcollation(type.oid))
        return name;
    return psprintf("%s COLLATE %s", name, generate_collation_name(type.collation));
}

bool is_source_column(const History &history, int column) {
    return column != history.id_column && !history.is_audit_column(column);
}

bool is_retyping(const ColumnStep &step) {
    return step.kind == Kind::Widen || step.kind == Kind::Convert;
}

bool is_not_null(Oid table, AttrNumber attribute) {
    Relation relation = table_open(table, NoLock);
    const bool answer = TupleDescAttr(RelationGetDescr(relation), attribute - 1)->attnotnull;
    table_close(relation, NoLock);
    return answer;
}

void change_types(Oid history, Names columns, const char *statement, const char *way_out) {
    const ErrorData *error = catch_to_continue([&] { run_sql(statement); });
    if (error == nullptr)
        return;
    const char *views =
        TextDatumGetCString(call_private("drop_views_script", {ObjectIdGetDatum(history), text_array(columns)}));
    ereport(ERROR, errcode(error->sqlerrcode),
            errmsg_plural("cannot change the type of column %s of history %s: %s",
                          "cannot change the types of columns %s of history %s: %s", columns.size(),
                          quoted_list(columns), qualified_name(history), error->message),
            error->detail != nullptr ? errdetail_internal("%s", error->detail) : 0,
            *views != '\0' ? errhint("First run %s; Make the views again afterwards.", views)
                           : errhint("The history needs %s; If that cannot be made to work: %s", statement, way_out));
}

} // namespace

Span<const ChangedColumn> with_new_columns(const History &history, Span<const NewColumn> added) {
    Vector<ChangedColumn> columns = make_vector<ChangedColumn>();
    for (int i = 0; i < history.columns.size(); i++)
        if (const Column &column = history.columns[i]; is_source_column(history, i))
            columns.push({column.name, column.type, column.name, column.type, column.name});
    for (const NewColumn &column : added)
        columns.push({column.name, column.type, nullptr, {}});
    return columns;
}

void turn_into_text(Oid history, const char *column) {
    const char *name = quote_identifier(column);
    const char *statement =
        psprintf("ALTER TABLE %s ALTER COLUMN %s TYPE pg_catalog.text USING hevo_internal.printed(%s)",
                 qualified_name(history), name, name);
    change_types(history, {&column, 1}, statement, "Drop the column from the history.");
}

const char *name_with_suffix(const char *name, const char *suffix, int number) {
    const char *ending = number != 0 ? psprintf("%s%d", suffix, number) : suffix;
    const int room = std::max(NAMEDATALEN - 1 - static_cast<int>(strlen(ending)), 0);
    return psprintf("%.*s%s", pg_mbcliplen(name, static_cast<int>(strlen(name)), room), name, ending);
}

Evolution::Evolution(const History &history, const Source &source)
    : history_(history), source_(source), types_(make_vector<ColumnType>()) {
    Vector<HistoryColumn> stored = make_vector<HistoryColumn>();
    for (int i = 0; i < history.columns.size(); i++)
        if (const Column &column = history.columns[i]; is_source_column(history, i))
            stored.push({column.name, id_of(column.type), history.is_key_column(i),
                         find_name(source.added_by_hand, column.name) >= 0});
    Vector<SourceColumn> columns = make_vector<SourceColumn>();
    for (const ChangedColumn &column : source.columns)
        columns.push({column.name, id_of(column.type), column.former_name, id_of(column.former_type), column.target,
                      column.became_nullable});
    plan_ = plan_columns(*make<ContextArena>(), stored, columns, {history.evolve, source.keeps_names}, *this);
}

TypeId Evolution::id_of(const ColumnType &type) {
    const ColumnType *found =
        std::find_if(types_.begin(), types_.end(), [&](const ColumnType &other) { return is_same_type(other, type); });
    if (found == types_.end())
        found = &types_.push(type);
    return static_cast<TypeId>(found - types_.begin());
}

const Column &Evolution::column_named(const char *name) const {
    return history_.columns[hevo::find_name(history_.column_names, name)];
}

ColumnFacts::NameUse Evolution::use_of(const char *name) {
    CHECK_FOR_INTERRUPTS();
    const int column = find_name(history_.column_names, name);
    if (is_reserved(name) || (column >= 0 && !is_source_column(history_, column)))
        return NameUse::Reserved;
    if (column >= 0 && same_name(history_.column_names[column], name))
        return NameUse::Data;
    if (find_name(history_.excluded, name) >= 0)
        return NameUse::Excluded;
    return find_name(history_.ignored, name) >= 0 ? NameUse::NotLoaded : NameUse::Data;
}

int Evolution::find_name(Names names, const char *name) {
    return hevo::find_name(names, name);
}

const char *Evolution::with_suffix(const char *name, const char *suffix, int number) {
    return name_with_suffix(name, suffix, number);
}

TypeId Evolution::without_domains(TypeId type) {
    return id_of(hevo::without_domains(types_[type]));
}

bool Evolution::is_text(TypeId type) {
    return types_[type].oid == TEXTOID;
}

bool Evolution::holds_all_of(TypeId wide, TypeId narrow) {
    return hevo::holds_all_of(types_[wide], types_[narrow]);
}

bool Evolution::prints_alike(TypeId wide, TypeId narrow) {
    return hevo::prints_alike(types_[wide], types_[narrow]);
}

// An old value converts as a staged one would, since a cast may round or cut it. But a time that gains or loses its
// zone is read in the connection's, as the migration read the table's own.
const char *Evolution::conversion(const char *column, const ColumnType &type) const {
    const int position = hevo::find_name(history_.column_names, column);
    const bool is_key = history_.is_key_column(position);
    const Oid had = history_.columns[position].base_type;
    const char *cast = "";
    if (!is_key && type.oid == TIMESTAMPTZOID && (had == TIMESTAMPOID || had == DATEOID || is_plain_text(had)))
        cast = "::pg_catalog.timestamptz";
    else if (!is_key && had == TIMESTAMPTZOID && (type.oid == TIMESTAMPOID || type.oid == DATEOID))
        cast = "::pg_catalog.timestamp";
    return psprintf("hevo_internal.converted(%s%s, NULL::%s, %d, %s)", quote_identifier(column), cast,
                    spelled_type({type.oid, -1, InvalidOid}), type.typmod, is_key ? "true" : "false");
}

bool Evolution::all_convert(const HistoryColumn &column, TypeId type) {
    if (!source_.is_trusted)
        return true;
    const char *value = conversion(column.name, types_[type]);
    return catch_to_continue([&] {
               for (const Oid table : {history_.table, history_.memo_table})
                   run_sql(psprintf("SELECT pg_catalog.count(%s) FROM %s", value, qualified_name(table)));
           }) == nullptr;
}

bool Evolution::forbids_null(const HistoryColumn &column) {
    const Column &stored = column_named(column.name);
    return is_not_null(history_.table, stored.history_attribute) ||
           (stored.type.oid != stored.base_type &&
            catch_to_continue([&] { domain_check(0, true, stored.type.oid, nullptr, nullptr); }) != nullptr);
}

void Evolution::check() const {
    using Obstacle = ColumnPlan::Obstacle;
    if (plan_.obstacle == Obstacle::LostKey)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("%s no longer has a column for key column \"%s\" of history %s", source_.name,
                       plan_.obstacle_column, history_.name),
                errdetail("Records are told apart by it."), errhint("%s", source_.way_out));
    if (plan_.obstacle == Obstacle::KeyDoesNotConvert)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("key column \"%s\" of history %s cannot take the type that it now has in %s",
                       plan_.obstacle_column, history_.name, source_.name),
                errdetail("Some of its past values do not convert, or would be spelled otherwise."),
                errhint("%s", source_.way_out));
    if (plan_.obstacle == Obstacle::MayNotEvolve)
        ereport(
            ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("%s has columns that history %s lacks: %s", source_.name, history_.name, quoted_list(additions())),
            errdetail("The history was declared with evolve => false."),
            errhint("First run %s; Or exclude them with hevo.alter_history.", script()));
}

Names Evolution::additions() const {
    Vector<const char *> names = make_vector<const char *>();
    for (const ColumnStep &step : plan_.steps)
        if (step.kind == Kind::Add)
            names.push(step.column);
    return names;
}

bool Evolution::only_has(std::initializer_list<Kind> kinds) const {
    return std::all_of(plan_.steps.begin(), plan_.steps.end(), [&](const ColumnStep &step) {
        return std::find(kinds.begin(), kinds.end(), step.kind) != kinds.end();
    });
}

Names Evolution::successors() const {
    Vector<const char *> names = make_vector<const char *>();
    for (const ColumnStep &step : plan_.steps)
        if (step.kind == Kind::SetAside)
            names.push(step.successor);
    return names;
}

const char *Evolution::clause(const ColumnStep &step) const {
    const char *name = quote_identifier(step.column);
    const char *type = spelled_type(types_[step.type]);
    switch (step.kind) {
    case Kind::Widen:
        return psprintf("ALTER COLUMN %s TYPE %s", name, type);
    case Kind::Convert:
        return psprintf("ALTER COLUMN %s TYPE %s USING %s", name, type, conversion(step.column, types_[step.type]));
    case Kind::AllowNull:
        return psprintf("ALTER COLUMN %s DROP NOT NULL", name);
    case Kind::SetAside:
    case Kind::Rename:
        return psprintf("RENAME COLUMN %s TO %s", name, quote_identifier(step.new_name));
    case Kind::Add:
        return psprintf("ADD COLUMN %s %s", name, type);
    }
    pg_unreachable();
}

const char *Evolution::statement(Span<const ColumnStep> steps) const {
    StringInfoData text;
    initStringInfo(&text);
    appendStringInfo(&text, "ALTER TABLE %s", history_.name);
    for (const ColumnStep &step : steps)
        appendStringInfo(&text, "%s %s", &step == steps.begin() ? "" : ",", clause(step));
    return text.data;
}

// Changes of type share a statement, so that the history is rewritten once. So do additions.
void Evolution::each_statement(Callback<Span<const ColumnStep>> visit) const {
    const Span<const ColumnStep> steps = plan_.steps;
    for (int first = 0, end = 1; first < steps.size(); first = end++) {
        while (end < steps.size() &&
               (is_retyping(steps[first]) ? is_retyping(steps[end]) : steps[first].kind == Kind::Add))
            end++;
        visit(steps.part(first, end));
    }
}

const char *Evolution::script() const {
    StringInfoData text;
    initStringInfo(&text);
    each_statement([&](Span<const ColumnStep> steps) {
        appendStringInfo(&text, "%s%s", text.len == 0 ? "" : "; ", statement(steps));
    });
    return text.data;
}

void Evolution::retype(Span<const ColumnStep> steps) const {
    const Names names = make_array<const char *>(steps.size());
    std::transform(steps.begin(), steps.end(), names.begin(), [](const ColumnStep &step) { return step.column; });
    change_types(history_.table, names, statement(steps), source_.way_out);
}

// Nothing feeds the column any more, so nothing should keep its type from being dropped.
void Evolution::set_aside(const ColumnStep &step) const {
    if (column_named(step.column).base_type >= FirstNormalObjectId)
        turn_into_text(history_.table, step.column);
    run_sql(psprintf("SELECT hevo_internal.set_column_aside($1, %s, %s, %s)", quote_literal_cstr(step.column),
                     quote_literal_cstr(step.new_name), quote_literal_cstr(step.successor)),
            history_.table);
}

// Whoever adds columns reports them in its own words.
void Evolution::report(const ColumnStep &step) const {
    if (is_retyping(step))
        ereport(NOTICE,
                errmsg("%s column \"%s\" of history %s to %s", step.kind == Kind::Widen ? "widened" : "converted",
                       step.column, history_.name, spelled_type(types_[step.type])));
    else if (step.new_name != nullptr)
        ereport(
            NOTICE, errmsg("renamed column \"%s\" of history %s to \"%s\"", step.column, history_.name, step.new_name),
            step.kind == Kind::SetAside ? errdetail("It keeps the values that column \"%s\" had.", step.successor) : 0);
}

void Evolution::run() const {
    check();
    each_statement([&](Span<const ColumnStep> steps) {
        if (is_retyping(steps[0]))
            retype(steps);
        else if (steps[0].kind == Kind::SetAside)
            set_aside(steps[0]);
        else
            run_sql(statement(steps));
        for (const ColumnStep &step : steps)
            report(step);
    });
    for (const char *name : successors())
        begin_column_coverage(history_.table, name, GetCurrentTimestamp());
}

} // namespace hevo
