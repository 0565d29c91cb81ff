// Checks on the wording of an error.
#pragma once

#include <boost/test/unit_test.hpp>
#include <exception>
#include <string>

/// What `action` throws; empty if it throws nothing.
template <class Action>
std::string message_of(Action action) {
  try {
    action();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "";
}

#define CHECK_SAYS(statement, part)                                          \
  do {                                                                       \
    const std::string message = message_of([&] { (void)(statement); });      \
    BOOST_TEST(message.find(part) != std::string::npos, "got: " << message); \
  } while (false)
