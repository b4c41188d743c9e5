#include "read/skip_node.h"

#include "engine/skip_scan.h"

extern "C" {
#include "commands/explain.h"
#include "utils/ruleutils.h"
}

namespace hevo {
namespace {

// A plan's custom_private is the index, and then the types of the key's values. Its custom_exprs are those values, and
// then `since` and `until`, or the one instant.
struct SkipState {
    CustomScanState custom;
    List *expressions;
    ExprContext *expression_context; // holds their values for a whole scan
    Span<Datum> values;
    Span<bool> is_varlena;
    Relation index;
    SkipScan *scan;
    enum class Stage { New, Running, Empty } stage;

    static SkipState &of(void *node) { return *static_cast<SkipState *>(node); }
    const CustomScan &plan() const { return *castNode(CustomScan, custom.ss.ps.plan); }
    int bound() const { return list_length(plan().custom_private) - 1; }
    bool is_at_instant() const { return list_length(plan().custom_exprs) == bound() + 1; }
};

void begin_node(CustomScanState *node, EState *executor, int flags) {
    SkipState &state = SkipState::of(node);
    state.expressions = ExecInitExprList(state.plan().custom_exprs, &node->ss.ps);
    if ((flags & EXEC_FLAG_EXPLAIN_ONLY) != 0)
        return;
    state.expression_context = CreateExprContext(executor);
    state.values = make_array<Datum>(state.bound());
    state.is_varlena = make_array<bool>(state.bound());
    state.index = index_open(linitial_oid(state.plan().custom_private), AccessShareLock);
    state.scan = make<SkipScan>(node->ss.ss_currentRelation, state.index,
                                IndexRelationGetNumberOfKeyAttributes(state.index) - 1, executor->es_snapshot);
    for (int i = 0; i < state.bound(); i++) {
        state.scan->bind_column(list_nth_oid(state.plan().custom_private, i + 1));
        state.is_varlena[i] = get_typlen(exprType(item(state.plan().custom_exprs, i))) == -1;
    }
}

std::optional<Datum> evaluate(const SkipState &state, int number) {
    bool is_null;
    const Datum value = ExecEvalExpr(item<ExprState>(state.expressions, number), state.expression_context, &is_null);
    return is_null ? std::nullopt : std::optional(value);
}

// Returns false if a NULL leaves nothing to find.
bool start_scan(SkipState &state) {
    const int bound = state.bound();
    for (int i = 0; i < bound; i++) {
        const std::optional<Datum> value = evaluate(state, i);
        if (!value)
            return false;
        // It is compared while a page is locked, which is no time to fetch it.
        state.values[i] = state.is_varlena[i] ? PointerGetDatum(PG_DETOAST_DATUM_PACKED(*value)) : *value;
    }
    const std::optional<Datum> since = evaluate(state, bound);
    const std::optional<Datum> until = state.is_at_instant() ? since : evaluate(state, bound + 1);
    state.scan->begin(state.values.begin(), since ? DatumGetTimestamp(*since) : kDawn,
                      until ? DatumGetTimestamp(*until) : kNever);
    return since || !state.is_at_instant();
}

TupleTableSlot *next_row(ScanState *node) {
    SkipState &state = SkipState::of(node);
    if (state.stage == SkipState::Stage::New) {
        ResetExprContext(state.expression_context);
        const bool has_rows =
            in_context(state.expression_context->ecxt_per_tuple_memory, [&] { return start_scan(state); });
        state.stage = has_rows ? SkipState::Stage::Running : SkipState::Stage::Empty;
    }
    TupleTableSlot *row = ExecClearTuple(node->ss_ScanTupleSlot);
    TupleTableSlot *stored = state.stage == SkipState::Stage::Running ? state.scan->next() : nullptr;
    if (stored == nullptr)
        return row;
    // PostgreSQL 15 gives a custom scan a virtual slot. Its values may point into the page that `stored` keeps pinned.
    slot_getallattrs(stored);
    std::copy_n(stored->tts_values, stored->tts_nvalid, row->tts_values);
    std::copy_n(stored->tts_isnull, stored->tts_nvalid, row->tts_isnull);
    row->tts_tid = stored->tts_tid;
    row->tts_tableOid = stored->tts_tableOid;
    return ExecStoreVirtualTuple(row);
}

TupleTableSlot *run_node(CustomScanState *node) {
    return ExecScan(&node->ss, next_row, [](ScanState * /*node*/, TupleTableSlot * /*row*/) { return true; });
}

void restart_node(CustomScanState *node) {
    SkipState::of(node).stage = SkipState::Stage::New;
    ExecScanReScan(&node->ss);
}

void end_node(CustomScanState *node) {
    const SkipState &state = SkipState::of(node);
    if (state.scan == nullptr)
        return;
    state.scan->close();
    index_close(state.index, NoLock);
}

void explain_node(CustomScanState *node, List *ancestors, ExplainState *output) {
    const SkipState &state = SkipState::of(node);
    List *context = set_deparse_context_plan(output->deparse_cxt, node->ss.ps.plan, ancestors);
    const auto text_of = [&](int number) {
        return deparse_expression(item(state.plan().custom_exprs, number), context, true, false);
    };
    ExplainPropertyText("Index Name", get_rel_name(linitial_oid(state.plan().custom_private)), output);
    List *key = NIL;
    for (int i = 0; i < state.bound(); i++)
        key = lappend(key, text_of(i));
    if (key != NIL)
        ExplainPropertyList("Key", key, output);
    ExplainPropertyText(state.is_at_instant() ? "At" : "Since", text_of(state.bound()), output);
    if (!state.is_at_instant())
        ExplainPropertyText("Until", text_of(state.bound() + 1), output);
}

constexpr CustomExecMethods exec_methods() {
    CustomExecMethods methods{};
    methods.CustomName = kSkipNodeName;
    methods.BeginCustomScan = begin_node;
    methods.ExecCustomScan = run_node;
    methods.ReScanCustomScan = restart_node;
    methods.EndCustomScan = end_node;
    methods.ExplainCustomScan = explain_node;
    return methods;
}

constexpr CustomExecMethods kExecMethods = exec_methods();

Node *make_state(CustomScan * /*plan*/) {
    SkipState *state = make<SkipState>();
    NodeSetTag(state, T_CustomScanState);
    state->custom.methods = &kExecMethods;
    return as_node(state);
}

constexpr CustomScanMethods kScanMethods{kSkipNodeName, make_state};

} // namespace

Plan *make_skip_node(const IndexOptInfo &index, const Search &search, List *targets, List *conditions) {
    List *expressions = lappend(list_copy(search.values), search.since);
    if (search.until != nullptr)
        expressions = lappend(expressions, search.until);
    CustomScan *node = makeNode(CustomScan);
    node->methods = &kScanMethods;
    node->flags = CUSTOMPATH_SUPPORT_PROJECTION;
    node->scan.scanrelid = index.rel->relid;
    node->scan.plan.targetlist = targets;
    node->scan.plan.qual = conditions;
    node->custom_exprs = copy_of(expressions);
    node->custom_private = lcons_oid(index.indexoid, list_copy(search.types));
    return &node->scan.plan;
}

void register_skip_node() {
    RegisterCustomScanMethods(&kScanMethods);
}

} // namespace hevo
