#include "read/search.h"

#include "catalog/cache.h"
#include "catalog/names.h"
#include "catalog/tables.h"
#include "read/past_table.h"
#include "read/predicates.h"

extern "C" {
#include "catalog/pg_operator.h"
#include "optimizer/clauses.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

bool is_binary_operation(const Node *node) {
    return is_opclause(node) && list_length(reinterpret_cast<const OpExpr *>(node)->args) == 2;
}

// Whether the condition is true only where the instant is NULL.
bool tests_for_null(Node *condition, Node *instant) {
    if (!IsA(condition, NullTest) || castNode(NullTest, condition)->nulltesttype != IS_NULL)
        return false;
    Node *tested = as_node(castNode(NullTest, condition)->arg);
    return exprType(tested) == TIMESTAMPTZOID && equal(stored_like(instant, tested), instant);
}

class Matcher {
public:
    Matcher(PlannerInfo *root, const IndexOptInfo &index)
        : root_(root), index_(index), table_(planner_rt_fetch(index.rel->relid, root)->relid) {}

    // These give the expression that a condition of their form compares with, or nullptr.
    Node *instant_in_period(Node *condition) const;
    Node *ends_after_instant(Node *condition) const;
    Node *latest_start(Node *condition) const;

    bool add_equality(RestrictInfo *condition, int column, Search &search) const;

private:
    bool is_column(const Node *node, Meta column) const;
    Node *column(Meta column) const;
    bool is_fixed(Node *expression) const;
    bool is_period(Node *expression) const;

    PlannerInfo *root_;
    const IndexOptInfo &index_;
    Oid table_;
};

bool Matcher::is_column(const Node *node, Meta column) const {
    const auto *variable = reinterpret_cast<const Var *>(node);
    return IsA(node, Var) && variable->varno == static_cast<int>(index_.rel->relid) &&
           variable->varattno == get_attnum(table_, kMetaNames[column]);
}

// nullptr if the table lacks it.
Node *Matcher::column(Meta column) const {
    const AttrNumber number = get_attnum(table_, kMetaNames[column]);
    if (number == InvalidAttrNumber)
        return nullptr;
    Oid type;
    int32 modifier;
    Oid collation;
    get_atttypetypmodcoll(table_, number, &type, &modifier, &collation);
    return as_node(makeVar(static_cast<int>(index_.rel->relid), number, type, modifier, collation, 0));
}

bool Matcher::is_fixed(Node *expression) const {
    return !bms_is_member(static_cast<int>(index_.rel->relid), pull_varnos(root_, expression)) &&
           !contain_volatile_functions(expression) && !contain_subplans(expression);
}

bool Matcher::is_period(Node *expression) const {
    if (!is_funcclause(expression))
        return false;
    const FuncExpr *call = castNode(FuncExpr, expression);
    return list_length(call->args) == 3 && is_column(item(call->args, 0), kValidFrom) &&
           is_column(item(call->args, 1), kValidTo) && is_column(item(call->args, 2), kMarkedDeleted) &&
           get_func_namespace(call->funcid) == get_namespace_oid("hevo", true) &&
           strcmp(get_func_name(call->funcid), "period") == 0;
}

// hevo.period(...) @> instant
Node *Matcher::instant_in_period(Node *condition) const {
    const bool matches = is_binary_operation(condition) &&
                         castNode(OpExpr, condition)->opno == OID_RANGE_CONTAINS_ELEM_OP &&
                         is_period(get_leftop(condition)) && is_fixed(get_rightop(condition));
    return matches ? get_rightop(condition) : nullptr;
}

// What ends_after() builds, perhaps behind the test for an open bound that valid_during() adds.
Node *Matcher::ends_after_instant(Node *condition) const {
    constexpr int kArms = 3;
    const List *arms = is_orclause(condition) ? castNode(BoolExpr, condition)->args : NIL;
    const int extra = list_length(arms) - kArms;
    if (extra != 0 && extra != 1)
        return nullptr;
    Node *comparison = item(arms, extra + 1);
    if (!is_binary_operation(comparison) || !is_column(get_leftop(comparison), kValidTo))
        return nullptr;
    Node *instant = get_rightop(comparison);
    const VersionFields version{column(kValidFrom), get_leftop(comparison), column(kMarkedDeleted),
                                is_column(item(arms, extra), kIsActive) ? item(arms, extra) : nullptr};
    const Oid type = exprType(instant);
    if (type != exprType(version.valid_to) || type != index_.opcintype[index_.nkeycolumns - 1] ||
        version.marked_deleted == nullptr || exprType(version.marked_deleted) != BOOLOID || !is_fixed(instant))
        return nullptr;
    Node *expected = eval_const_expressions(root_, ends_after(version, instant));
    const bool matches = equal(expected, make_orclause(list_copy_tail(arms, extra))) &&
                         (extra == 0 || tests_for_null(item(arms, 0), instant));
    return matches ? instant : nullptr;
}

// valid_from < instant, or <=, perhaps behind the test for an open bound.
Node *Matcher::latest_start(Node *condition) const {
    const List *arms = is_orclause(condition) ? castNode(BoolExpr, condition)->args : NIL;
    Node *comparison = list_length(arms) == 2 ? item(arms, 1) : condition;
    if (!is_binary_operation(comparison) || !is_column(get_leftop(comparison), kValidFrom))
        return nullptr;
    Node *instant = get_rightop(comparison);
    const int strategy =
        get_op_opfamily_strategy(castNode(OpExpr, comparison)->opno, index_.opfamily[index_.nkeycolumns - 1]);
    const bool matches = (strategy == BTLessStrategyNumber || strategy == BTLessEqualStrategyNumber) &&
                         exprType(instant) == exprType(get_leftop(comparison)) && is_fixed(instant) &&
                         (arms == NIL || tests_for_null(item(arms, 0), instant));
    return matches ? instant : nullptr;
}

bool Matcher::add_equality(RestrictInfo *condition, int column, Search &search) const {
    if (!is_binary_operation(as_node(condition->clause)) || !restriction_is_securely_promotable(condition, index_.rel))
        return false;
    const OpExpr *equality = castNode(OpExpr, condition->clause);
    const Oid family = index_.opfamily[column];
    const Oid collation = index_.indexcollations[column];
    if (get_op_opfamily_strategy(equality->opno, family) != BTEqualStrategyNumber ||
        (OidIsValid(collation) && collation != equality->inputcollid))
        return false;

    std::array<Oid, 2> types{};
    op_input_types(equality->opno, types.data(), &types[1]);
    for (const int side : {0, 1}) {
        Node *value = item(equality->args, 1 - side);
        const Oid type = types[1 - side];
        if (match_index_to_operand(item(equality->args, side), column, const_cast<IndexOptInfo *>(&index_)) &&
            types[side] == index_.opcintype[column] && is_fixed(value) &&
            OidIsValid(get_opfamily_member(family, types[side], type, BTEqualStrategyNumber)) &&
            OidIsValid(get_opfamily_proc(family, types[side], type, BTORDER_PROC))) {
            search.values = lappend(search.values, value);
            search.types = lappend_oid(search.types, type);
            search.equalities = lappend(search.equalities, condition);
            return true;
        }
    }
    return false;
}

// Empty if the table is no history.
Names identity_of(Oid table) {
    PrivateScan scan("settings", {{"history", F_OIDEQ, ObjectIdGetDatum(table)}}, "settings_history_key");
    Names identity;
    if (const PrivateRow *settings = scan.next()) {
        identity = names_in(settings->get("key"));
        const bool has_ids = strcmp(TextDatumGetCString(settings->get("id_strategy")), "none") != 0;
        if (DatumGetBool(settings->get("long_key")) || (identity.empty() && has_ids))
            identity = make_array<const char *>(1, kIdName);
    }
    scan.close();
    return identity;
}

} // namespace

std::optional<Search> Search::among(PlannerInfo *root, const IndexOptInfo &index, const List *conditions) {
    const Matcher matcher(root, index);
    const Span<RestrictInfo *> all = items<RestrictInfo>(conditions);
    Search search;
    Node *instant = nullptr;
    List *starts = NIL;
    for (const RestrictInfo *condition : all) {
        Node *clause = as_node(condition->clause);
        if (Node *start = matcher.latest_start(clause))
            starts = lappend(starts, start);
    }
    for (const RestrictInfo *condition : all) {
        Node *clause = as_node(condition->clause);
        if (Node *within = matcher.instant_in_period(clause)) {
            instant = within;
        } else if (Node *since = matcher.ends_after_instant(clause)) {
            search.since = since;
            if (list_length(castNode(BoolExpr, clause)->args) == 3 && list_member(starts, since))
                instant = since;
        }
    }
    if (instant != nullptr)
        search.since = instant;
    else if (search.since == nullptr)
        return std::nullopt;
    else
        search.until = starts != NIL ? item(starts, 0) : as_node(makeNullConst(TIMESTAMPTZOID, -1, InvalidOid));

    for (int column = 0; column < index.nkeycolumns - 1; column++)
        if (std::none_of(all.begin(), all.end(),
                         [&](RestrictInfo *condition) { return matcher.add_equality(condition, column, search); }))
            break;
    return search;
}

IndexOptInfo *find_version_index(const RelOptInfo &table, Oid table_oid) {
    for (IndexOptInfo *index : items<IndexOptInfo>(table.indexlist)) {
        const int last = index->nkeycolumns - 1;
        if (!index->unique || last < 1 || index->hypothetical ||
            (index->opcintype[last] != TIMESTAMPTZOID && index->opcintype[last] != TIMESTAMPOID) ||
            index->indexkeys[last] != get_attnum(table_oid, kMetaNames[kValidFrom]))
            continue;
        Relation relation = table_open(table_oid, NoLock);
        const bool is_primary = compat::primary_key_index(relation) == index->indexoid;
        table_close(relation, NoLock);
        if (is_primary)
            return index;
    }
    return nullptr;
}

bool is_key_of_history(const IndexOptInfo &index, Oid table_oid) {
    // A restore brings the settings with no invalidation, so only a yes is kept.
    static std::array<std::pair<Oid, uint64>, 16> known{};
    const std::pair answer(index.indexoid, catalog_changes());
    if (known[index.indexoid % known.size()] == answer)
        return true;
    if (!OidIsValid(get_extension_oid("hevo_history", true)) || creating_extension)
        return false;
    const Names identity = identity_of(partition_root(table_oid));
    const bool is_key =
        std::equal(identity.begin(), identity.end(), index.indexkeys, index.indexkeys + index.nkeycolumns - 1,
                   [&](const char *name, int column) { return get_attnum(table_oid, name) == column; });
    if (is_key)
        known[index.indexoid % known.size()] = answer;
    return is_key;
}

} // namespace hevo
