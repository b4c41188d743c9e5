// A parallel worker that makes the index entries of new rows, while the load goes on to the next ones.
#pragma once

#include "pg/worker.h"

extern "C" {
#include "storage/shm_mq.h"
}

namespace hevo {

class IndexWorker {
public:
    // Starting one pays once a load has made this many inserts with no update or delete between them.
    static constexpr int kWorthwhileRun = 4000;

    // Whether one is allowed, and inserting into the table runs none of a user's code, which might not be parallel
    // safe.
    static bool can_serve(const ResultRelInfo &table);

    bool is_running() const { return worker_.is_running(); }
    // Does nothing if the server has no worker to spare.
    void start(Relation table);
    void add(Span<TupleTableSlot *> rows);
    // Waits for the entries, and raises any error that they met.
    void stop();

private:
    Worker worker_;
    shm_mq_handle *queue_ = nullptr;
};

} // namespace hevo
