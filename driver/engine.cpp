#include "driver/engine.hpp"

#include "platform/lifetime.hpp"

namespace fw::driver {
namespace {

// Constructed at load time, so that a fork cannot copy the initialisation guard while it is locked.
Engine& engine = platform::get_leaked_singleton<Engine>();

}  // namespace

Engine& get_engine() { return engine; }

}  // namespace fw::driver
