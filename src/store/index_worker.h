// A parallel worker that makes the index entries of new rows, while the load goes on to the next ones.
#pragma once

#include "pg/worker.h"

namespace hevo {

class IndexWorker {
public:
    // After so many inserts and nothing else, a worker is likely to earn its start, in this run and the next.
    static constexpr int kWorthwhileRun = 4000;

    // Whether one is allowed, and inserting into the table runs none of a user's code, which might not be parallel
    // safe.
    static bool can_serve(const ResultRelInfo &table);

    bool is_running() const { return worker_.is_started(); }
    // Does nothing if the server has no worker to spare.
    void start(Relation table);
    void add(Span<TupleTableSlot *> rows);
    // Waits for the entries, and raises any error that they met.
    void stop() { worker_.stop(); }

private:
    Worker worker_;
};

} // namespace hevo
