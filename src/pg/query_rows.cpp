#include "pg/query_rows.h"

extern "C" {
#include "executor/tstoreReceiver.h"
}

namespace hevo {

QueryRows::QueryRows(const char *statement, ParamListInfo parameters, TupleDesc layout, bool is_read_only)
    : layout_(layout), rows_(tuplestore_begin_heap(false, false, work_mem)) {
    SPIExecuteOptions options{};
    options.params = parameters;
    options.read_only = is_read_only;
    options.dest = CreateTuplestoreDestReceiver();
    SetTuplestoreDestReceiverParams(options.dest, rows_, CurrentMemoryContext, false, layout,
                                    "the query's columns are not those expected");
    if (const int status = SPI_execute_extended(statement, &options); status < 0)
        elog(ERROR, "could not run \"%s\": %s", statement, SPI_result_code_string(status));
}

void QueryRows::visit(Callback<const TupleTableSlot &> visitor) const {
    MemoryContext per_row = new_context("hevo query row");
    TupleTableSlot *row = MakeSingleTupleTableSlot(layout_, &TTSOpsMinimalTuple);
    while (tuplestore_gettupleslot(rows_, true, false, row)) {
        CHECK_FOR_INTERRUPTS();
        slot_getallattrs(row);
        in_context(per_row, [&] { visitor(*row); });
        MemoryContextReset(per_row);
    }
    ExecDropSingleTupleTableSlot(row);
    MemoryContextDelete(per_row);
    tuplestore_end(rows_);
}

TupleDesc layout_of(Span<const Oid> types) {
    TupleDesc layout = CreateTemplateTupleDesc(types.size());
    for (int i = 0; i < types.size(); i++)
        TupleDescInitEntry(layout, static_cast<AttrNumber>(i + 1), nullptr, types[i], -1, 0);
    return layout;
}

TupleDesc layout_of(std::initializer_list<Oid> types) {
    return layout_of(Span<const Oid>(types.begin(), static_cast<int>(types.size())));
}

} // namespace hevo
