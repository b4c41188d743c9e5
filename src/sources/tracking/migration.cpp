#include "sources/tracking/migration.h"

#include "catalog/cache.h"
#include "pg/owner.h"
#include "pg/sql.h"
#include "schema/widening.h"
#include "pg/scan.h"

extern "C" {
#include "utils/ruleutils.h"
}

namespace hevo {
namespace {

template <typename Question> bool ask_attribute(Oid table, const char *name, Question question) {
    HeapTuple row = SearchSysCacheAttName(table, name);
    if (!HeapTupleIsValid(row))
        return false;
    const bool answer = question(*reinterpret_cast<Form_pg_attribute>(GETSTRUCT(row)));
    ReleaseSysCache(row);
    return answer;
}

bool is_not_null(const FormData_pg_attribute &attribute) {
    return attribute.attnotnull;
}

bool is_filled_by_table(const FormData_pg_attribute &attribute) {
    return attribute.atthasdef || attribute.atthasmissing || attribute.attidentity != '\0';
}

bool has_default_or_identity(const FormData_pg_attribute &attribute) {
    return attribute.attgenerated == '\0' && (attribute.atthasdef || attribute.attidentity != '\0');
}

// Migration tools write USING "column"::type for every change of type.
bool is_plain_cast(const Node *expression, const char *column) {
    if (expression != nullptr && IsA(expression, TypeCast))
        expression = reinterpret_cast<const TypeCast *>(expression)->arg;
    if (expression == nullptr)
        return true;
    if (!IsA(expression, ColumnRef))
        return false;
    const auto *name = static_cast<const Node *>(llast(reinterpret_cast<const ColumnRef *>(expression)->fields));
    return IsA(name, String) && same_name(reinterpret_cast<const String *>(name)->sval, column);
}

const char *spelled_type(const ColumnType &type) {
    const bits16 qualifying = type.oid >= FirstNormalObjectId ? FORMAT_TYPE_FORCE_QUALIFY : 0;
    const char *name = format_type_extended(type.oid, type.typmod, FORMAT_TYPE_TYPEMOD_GIVEN | qualifying);
    if (!OidIsValid(type.collation) || type.collation == get_typcollation(type.oid))
        return name;
    return psprintf("%s COLLATE %s", name, generate_collation_name(type.collation));
}

const char *added_name(const AlterTableCmd &command) {
    return castNode(ColumnDef, command.def)->colname;
}

} // namespace

Migration::Migration(const Tracking &tracking)
    : live_(tracking.live), live_name_(qualified_name(live_)),
      history_(open_history(tracking.history, AccessShareLock)), live_columns_(present_column_names(live_)),
      renames_(history_, live_) {}

const Column *Migration::column_fed_by(const char *live_name) const {
    const char *name = renames_.name_in_history(live_name);
    const int column = find_name(history_.column_names, name);
    if (column < 0)
        return nullptr;
    // A name that differs in case gives way to the exact one.
    const auto is_exact = [&](const char *other) {
        return other != nullptr && same_name(renames_.name_in_history(other), history_.column_names[column]);
    };
    const bool gives_way = !same_name(name, history_.column_names[column]) &&
                           std::any_of(live_columns_.begin(), live_columns_.end(), is_exact);
    return gives_way ? nullptr : &history_.columns[column];
}

bool Migration::is_key(const Column &column) const {
    return history_.is_key_column(static_cast<int>(&column - history_.columns.begin()));
}

bool Migration::is_fed(const Column &column) const {
    return std::any_of(live_columns_.begin(), live_columns_.end(), [&](const char *name) {
        return name != nullptr && same_ignoring_case(renames_.name_in_history(name), column.name);
    });
}

ColumnType Migration::live_type(const char *live_name) const {
    ColumnType type;
    get_atttypetypmodcoll(live_, get_attnum(live_, live_name), &type.oid, &type.typmod, &type.collation);
    return type;
}

const char *Migration::retyping(const Column &column, const ColumnType &type) const {
    return psprintf("ALTER COLUMN %s TYPE %s", quote_identifier(column.name), spelled_type(type));
}

const char *Migration::track_call() const {
    return psprintf("SELECT hevo.track(%s, %s)", quote_literal_cstr(history_.name), quote_literal_cstr(live_name_));
}

void Migration::refuse(const char *what, const char *reason) const {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot %s table %s, which history %s tracks", what, live_name_, history_.name),
            errdetail_internal("%s", reason),
            errhint("First run SELECT hevo.detach(%s, %s).", quote_literal_cstr(history_.name),
                    quote_literal_cstr(live_name_)));
}

void Migration::save_renames() {
    for (const char *name : renames_.save(live_columns_))
        ereport(NOTICE,
                errmsg("column \"%s\" of %s will feed a new column \"%s\" of history %s", name, live_name_,
                       renames_.name_in_history(name), history_.name),
                errdetail("Another of its columns feeds the history's column \"%s\".", name));
}

void Migration::rename_column(const char *former, const char *present) {
    const int position = get_attnum(live_, present) - 1;
    if (position < 0)
        return;
    live_columns_[position] = former;
    const Column *column = column_fed_by(former);
    const int ignored = find_name(history_.ignored, renames_.name_in_history(former));
    live_columns_[position] = present;
    if (column != nullptr && find_name(history_.excluded, present) >= 0)
        refuse(psprintf("give the name \"%s\" to a column of", present), "The history excludes that name.");

    renames_.forget(former);
    if (column != nullptr)
        renames_.set(present, column->name);
    else if (ignored >= 0)
        renames_.set(present, history_.ignored[ignored]);
    save_renames();

    if (column == nullptr && ignored < 0) {
        check_new_column(present);
    } else if (column != nullptr && !same_name(column->name, present)) {
        const char *making_room =
            get_attnum(history_.table, present) <= 0
                ? ""
                : psprintf("ALTER TABLE %s RENAME %s TO %s; ", history_.name, quote_identifier(present),
                           quote_identifier(unused_name(history_, live_columns_, present)));
        ereport(NOTICE,
                errmsg("column \"%s\" of %s goes on feeding column \"%s\" of history %s", present, live_name_,
                       column->name, history_.name),
                is_reserved(present)
                    ? 0
                    : errhint("To rename that too, run %sALTER TABLE %s RENAME %s TO %s.", making_room, history_.name,
                              quote_identifier(column->name), quote_identifier(present)));
    }
}

void Migration::rename_history_column(const char *former, const char *present) {
    const Names recorded = make_array<const char *>(live_columns_.size());
    for (int i = 0; i < recorded.size(); i++)
        recorded[i] = live_columns_[i] != nullptr ? renames_.recorded_name(live_columns_[i]) : nullptr;
    const int position = find_name(recorded, former);
    if (position >= 0 && (same_name(recorded[position], former) || get_attnum(history_.table, recorded[position]) <= 0))
        renames_.set(live_columns_[position], present);
    save_renames();
}

// A column that is added under the very name of one in the tracked table is meant for that one.
void Migration::alter_history(const List *commands) {
    for (const AlterTableCmd *command : nodes_in<AlterTableCmd>(commands)) {
        if (command->subtype != AT_AddColumn || renames_.is_taken(added_name(*command)))
            continue;
        if (const int position = find_name(live_columns_, added_name(*command)); position >= 0)
            warn_if_local(live_columns_[position]);
        if (const Column *column = column_fed_by(added_name(*command)); column != nullptr && !is_key(*column))
            renames_.forget(added_name(*command));
    }
    save_renames();
}

bool Migration::warn_if_null_fails(const Column &column) const {
    const bool fails = ask_attribute(history_.table, column.name, is_not_null) ||
                       (column.type.oid != column.base_type && DomainHasConstraints(column.type.oid));
    if (fails)
        ereport(WARNING,
                errmsg("writes to %s will fail unless column \"%s\" of history %s takes NULL", live_name_, column.name,
                       history_.name),
                errhint("Run ALTER TABLE %s %s, ALTER COLUMN %s DROP NOT NULL.", history_.name,
                        retyping(column, without_domains(column.type)), quote_identifier(column.name)));
    return fails;
}

// A default such as now() makes a column the history's own, which no load sets.
void Migration::warn_if_local(const char *live_name) const {
    const char *name = renames_.name_in_history(live_name);
    if (column_fed_by(live_name) != nullptr || find_name(history_.excluded, name) >= 0 ||
        !ask_attribute(history_.table, name, has_default_or_identity))
        return;
    ereport(WARNING,
            errmsg("history %s fills column \"%s\" itself, and will not record that of %s", history_.name, name,
                   live_name_),
            errdetail("The history's column has a default that can vary, or is an identity."),
            errhint("Run ALTER TABLE %s DROP COLUMN %s; %s.", history_.name, quote_identifier(name), track_call()));
}

void Migration::drop_columns(Names dropped) {
    Vector<const Column *> orphans = make_vector<const Column *>();
    for (const char *name : dropped)
        if (const Column *column = column_fed_by(name))
            orphans.push(column);
    for (const char *name : dropped)
        renames_.forget(name);
    save_renames();

    orphans.remove_if([&](const Column *column) { return is_fed(*column); });
    for (const Column *column : orphans) {
        if (is_key(*column))
            refuse("drop a key column of", psprintf("Records are told apart by \"%s\".", column->name));
        if (column->if_absent.is_set() || !warn_if_null_fails(*column))
            ereport(NOTICE, errmsg("history %s keeps column \"%s\", which %s no longer feeds", history_.name,
                                   column->name, live_name_));
    }
}

// The next write adds it to the history, where it may. Adding it now would break a migration that goes on to do so.
void Migration::check_new_column(const char *name) const {
    const char *known_as = renames_.name_in_history(name);
    const ColumnType type = without_domains(live_type(name));
    warn_if_local(name);
    if (const Column *column = column_fed_by(name)) {
        if (!holds_all_of(without_domains(column->type), type))
            follow_types({&name, 1});
    } else if (is_reserved(known_as)) {
        ereport(WARNING, errmsg("history %s will not record column \"%s\" of %s", history_.name, name, live_name_),
                errdetail("That name is reserved."), errhint("Give it a name that does not begin with __hevo_."));
    } else if (find_name(history_.ignored, known_as) < 0 &&
               (!history_.evolve || owner_of(live_) != owner_of(history_.table))) {
        ereport(
            WARNING,
            errmsg("writes to %s will fail until history %s has column \"%s\"", live_name_, history_.name, known_as),
            history_.evolve ? errdetail("The two have different owners, and only the history's can add a column.")
                            : errdetail("The history was declared with evolve => false."),
            errhint("Run ALTER TABLE %s ADD COLUMN %s %s.", history_.name, quote_identifier(known_as),
                    spelled_type(type)));
    }
}

// What gives the history's column that type.
const char *Migration::retyping_advice(const Column &column, const ColumnType &type) const {
    if (get_rel_relkind(history_.table) == RELKIND_PARTITIONED_TABLE && is_key(column) &&
        !history_.is_identified_by_id())
        return "A partition key cannot change its type. Copy the history's rows to a table that has the new type, and "
               "give that to hevo.adopt and hevo.track.";
    const char *name = quote_identifier(column.name);
    const char *target = spelled_type({type.oid, type.typmod, InvalidOid});
    const char *conversion = "<the migration's expression>";
    if (can_coerce_type(1, &column.type.oid, &type.oid, COERCION_EXPLICIT))
        conversion = psprintf("%s::%s", name, target);
    else if (type_is_enum(getBaseType(type.oid)))
        conversion = psprintf("%s::text::%s", name, target);
    return psprintf("Run ALTER TABLE %s %s USING %s; %s.", history_.name, retyping(column, type), conversion,
                    track_call());
}

void Migration::warn_of_type(const char *live_name, const char *reason) const {
    const Column &column = *column_fed_by(live_name);
    const ColumnType type = live_type(live_name);
    ereport(WARNING,
            errmsg("column \"%s\" of %s has type %s, but in history %s it has type %s", live_name, live_name_,
                   spelled_type(type), history_.name, spelled_type(column.type)),
            errdetail_internal("%s", reason), errhint("%s", retyping_advice(column, type)));
}

// The history's owner does the widening, as it may run that role's indexes and checks. Since another role may have
// chosen the type, it is never a domain, which could bring code of its own.
void Migration::follow_types(Names retyped) const {
    StringInfoData changes;
    initStringInfo(&changes);
    Vector<const char *> widened = make_vector<const char *>();
    for (const char *name : retyped) {
        const Column *column = column_fed_by(name);
        if (column == nullptr)
            continue;
        const ColumnType declared = live_type(name);
        const ColumnType had = without_domains(column->type);
        ColumnType wanted = without_domains(declared);
        const bool compares_alike =
            !is_key(*column) || !OidIsValid(had.collation) || !OidIsValid(wanted.collation) ||
            get_collation_isdeterministic(had.collation) == get_collation_isdeterministic(wanted.collation);
        const bool is_same = column->type.oid == declared.oid
                                 ? column->type.typmod == declared.typmod
                                 : column->type.oid == wanted.oid && column->type.typmod == wanted.typmod;
        if (is_same && compares_alike)
            continue;
        if (!compares_alike || !holds_all_of(wanted, had) || (is_key(*column) && !prints_alike(wanted, had))) {
            warn_of_type(name, holds_all_of(had, wanted) ? "The history keeps the values as they were before."
                                                         : "A write fails if the history cannot take its value.");
            continue;
        }
        wanted.collation = had.collation;
        appendStringInfo(&changes, "%s%s", widened.empty() ? "" : ", ", retyping(*column, wanted));
        widened.push(name);
    }
    if (widened.empty())
        return;

    // A view may stand in the way, and the migration may be about to drop it.
    const ErrorData *error = catch_to_continue([&] {
        run_as_owner(history_.table, [&] { run_sql(psprintf("ALTER TABLE %s %s", history_.name, changes.data)); });
    });
    if (error == nullptr)
        ereport(NOTICE, errmsg("widened history %s: %s", history_.name, changes.data));
    else
        for (const char *name : widened)
            warn_of_type(name, psprintf("The history could not be widened: %s.", error->message));
}

void Migration::warn_of_values(Names rewritten) const {
    Vector<const char *> recorded = make_vector<const char *>();
    for (const char *name : rewritten)
        if (find_name(history_.ignored, renames_.name_in_history(name)) < 0)
            recorded.push(name);
    if (!recorded.empty() && stored_size(live_) > 0)
        ereport(WARNING,
                errmsg("history %s has not recorded the values that this statement gave to %s of %s", history_.name,
                       quoted_list(recorded), live_name_),
                errhint("At the end of the migration, run %s.", track_call()));
}

void Migration::check_table_setting(AlterTableType change) const {
    switch (change) {
    case AT_ChangeOwner:
        if (owner_of(live_) != owner_of(history_.table))
            ereport(WARNING,
                    errmsg("writes to %s will fail for roles that may not load history %s", live_name_, history_.name),
                    errdetail("The two now have different owners, so changes are recorded with the writer's rights."),
                    errhint("Run ALTER TABLE %s OWNER TO %s.", history_.name,
                            quote_identifier(GetUserNameFromId(owner_of(live_), false))));
        break;
    case AT_SetUnLogged:
        ereport(WARNING,
                errmsg("a crash would empty %s, and history %s would not record it", live_name_, history_.name),
                errhint("After a crash, run %s.", track_call()));
        break;
    default:
        break;
    }
}

void Migration::alter_table(const List *commands) {
    save_renames();
    Vector<const char *> retyped = make_vector<const char *>();
    Vector<const char *> rewritten = make_vector<const char *>();
    for (const AlterTableCmd *command : nodes_in<AlterTableCmd>(commands)) {
        const char *name = command->subtype == AT_AddColumn ? added_name(*command) : command->name;
        if (command->subtype == AT_AddColumn) {
            check_new_column(name);
            if (ask_attribute(live_, name, is_filled_by_table))
                rewritten.push(name);
        } else if (command->subtype == AT_AlterColumnType) {
            retyped.push(name);
            if (!is_plain_cast(castNode(ColumnDef, command->def)->raw_default, name))
                rewritten.push(name);
        } else if (compat::sets_expression(*command)) {
            rewritten.push(name);
        } else if (const Column *column = command->subtype == AT_DropNotNull ? column_fed_by(name) : nullptr) {
            if (!is_key(*column) && ask_attribute(history_.table, column->name, is_not_null))
                warn_if_null_fails(*column);
        } else {
            check_table_setting(command->subtype);
        }
    }
    follow_types(retyped);
    warn_of_values(rewritten);
}

void Migration::rename_table() const {
    ereport(NOTICE, errmsg("history %s goes on tracking this table, as %s", history_.name, live_name_),
            errhint("If another table is to take its place, use hevo.detach and hevo.track."));
}

} // namespace hevo
