// Work that is passed by reference, and running it where we handle its errors or must undo something afterwards.
#pragma once

#include "pg/server.h"

namespace hevo {

// A reference to a lambda. Unlike std::function it has no destructor, and must not outlive the call it is passed to.
template <typename... Arguments> class Callback {
public:
    template <typename Lambda>
    Callback(const Lambda &lambda) // NOLINT(google-explicit-constructor)
        : lambda_(&lambda), call_([](const void *erased, Arguments... arguments) {
              (*static_cast<const Lambda *>(erased))(arguments...);
          }) {}

    void operator()(Arguments... arguments) const { call_(lambda_, arguments...); }

private:
    const void *lambda_;
    void (*call_)(const void *, Arguments...);
};

using Work = Callback<>;

void run_then(Work work, Work cleanup);

// These two return an error that is the fault of the data, and let all others pass: a cancel, no memory, a deadlock.

// Nothing is rolled back, so the caller must raise an error of its own.
ErrorData *catch_to_reword(Work work);

// The work is rolled back on an error, and the caller may go on.
ErrorData *catch_to_continue(Work work);

// The same, and also for a lack of memory or disk: any error that the same work would meet again.
ErrorData *catch_lasting_error(Work work);

// The same for another role's code, which may raise any error on purpose. Only an interrupt passes.
ErrorData *catch_all_to_continue(Work work);

} // namespace hevo
