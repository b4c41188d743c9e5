#include "input/virtual_columns.h"

namespace hevo {

Node *virtual_expression(TupleDesc layout, int position) {
    if (!compat::has_virtual_columns(layout) || TupleDescAttr(layout, position)->attgenerated == '\0' ||
        TupleDescAttr(layout, position)->attgenerated == ATTRIBUTE_GENERATED_STORED)
        return nullptr;
    for (const AttrDefault &expression : Span(layout->constr->defval, layout->constr->num_defval))
        if (expression.adnum == position + 1)
            return static_cast<Node *>(stringToNode(expression.adbin));
    elog(ERROR, "generated column %d has no expression", position + 1);
}

VirtualColumns::VirtualColumns(Oid table, TupleDesc layout) : table_(table) {
    if (!compat::has_virtual_columns(layout))
        return;
    executor_ = CreateExecutorState();
    completed_ = MakeSingleTupleTableSlot(layout, &TTSOpsVirtual);
    Vector<Computed> columns = make_vector<Computed>();
    for (int i = 0; i < layout->natts; i++)
        if (Node *expression = virtual_expression(layout, i))
            columns.push({i, ExecPrepareExpr(reinterpret_cast<Expr *>(expression), executor_)});
    columns_ = columns;
}

TupleTableSlot *VirtualColumns::compute(TupleTableSlot *row) const {
    ResetPerTupleExprContext(executor_);
    ExprContext *context = GetPerTupleExprContext(executor_);
    row->tts_tableOid = table_;
    context->ecxt_scantuple = row;

    const int width = completed_->tts_tupleDescriptor->natts;
    ExecClearTuple(completed_);
    std::copy_n(row->tts_values, width, completed_->tts_values);
    std::copy_n(row->tts_isnull, width, completed_->tts_isnull);
    for (const Computed &column : columns_)
        completed_->tts_values[column.position] =
            ExecEvalExprSwitchContext(column.value, context, &completed_->tts_isnull[column.position]);
    return ExecStoreVirtualTuple(completed_);
}

void VirtualColumns::close() const {
    if (executor_ == nullptr)
        return;
    ExecDropSingleTupleTableSlot(completed_);
    FreeExecutorState(executor_);
}

} // namespace hevo
