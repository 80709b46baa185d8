#pragma once

#include <utility>

// Objects that stay usable during thread exit and process exit.
namespace fw::platform {

/// An object that is constructed on first use and never destroyed.
template <class T>
T& get_leaked_singleton() {
  static T* const object = new T;  // NOLINT(bugprone-unhandled-exception-at-new)
  return *object;
}

/// This thread's own object. A call from a destructor that runs after the object's gets a new one.
template <class T>
T& get_thread_local() {
  thread_local T* object = nullptr;
  if (object != nullptr) return *object;
  struct Owner {
    ~Owner() { delete std::exchange(object, nullptr); }
  };
  thread_local const Owner owner;
  object = new T;
  return *object;
}

}  // namespace fw::platform
